"""Speech, transcription and images, from the command line to the page."""

import base64
import re
import struct
import time

import pytest
from exchanges import measure
from harness import read_records, read_summary

IMAGE = {"b64_json": "aW1hZ2U="}
PARTIAL = {"type": "image_generation.partial_image", **IMAGE}
COMPLETED = {"type": "image_generation.completed", **IMAGE}


def wav_header(rate, size=0xFFFFFFFF):
    layout = struct.pack("<IHHIIHH", 16, 1, 1, rate, 2 * rate, 2, 16)
    return b"RIFF\xff\xff\xff\xffWAVEfmt " + layout + b"data" + struct.pack("<I", size)


def events(*values):
    def answer(exchange):
        exchange.begin()
        for value in values:
            exchange.event(value)
        exchange.end()

    return answer


def delta(sound):
    return {"type": "speech.audio.delta", "audio": base64.b64encode(sound).decode()}


@pytest.fixture
def ask(benchlua, server, tmp_path):
    def run(backend, answer, item=None, expect=0, **target):
        url, items = server(answer).url, [item or {"prompt": "Hello."}]
        return measure(benchlua, tmp_path, url, items=items, backend=backend, expect=expect, **target)

    return run


def test_speech_starts_at_the_first_sample_and_a_stall_is_an_underrun(ask):
    def answer(exchange):
        exchange.begin("audio/wav")
        exchange.write(wav_header(8000))
        for _ in range(2):
            time.sleep(0.15)
            exchange.write(bytes(160))
        exchange.end()

    run = ask("openai-speech", answer)
    record, metrics = run.record, run.summary["metrics"]
    assert record["ttft_ms"] >= 150
    assert record["quantities"] == {"audio_s": 0.02}
    assert metrics["rtf"]["max"] == pytest.approx(record["e2el_ms"] / 20, rel=1e-3)
    assert metrics["underrun_ms"]["max"] == pytest.approx(max(0, sum(record["itl_ms"]) - 10), abs=0.01)


def test_speech_in_events_keeps_the_servers_counts_and_needs_its_end(ask):
    sound = wav_header(8000) + bytes(16000)
    pieces, options = (delta(sound[:20]), delta(sound[20:])), {"stream_format": "sse"}
    done = {"type": "speech.audio.done", "usage": {"input_tokens": 2, "output_tokens": 50}}
    run = ask("openai-speech", events(*pieces, done), options=options)
    assert (run.record["quantities"], run.record["output_tokens"]) == ({"audio_s": 1}, 50)
    assert (run.summary["metrics"]["tpot_ms"], run.summary["warnings"]) == (None, [])
    assert (
        "before the reply was complete"
        in ask("openai-speech", events(*pieces), options=options, expect=3).err
    )


def test_compressed_speech_has_no_wrong_figure(ask):
    run = ask("openai-speech", lambda e: e.reply(200, b"ID3\4" + bytes(999), {"Content-Type": "audio/mpeg"}))
    assert [run.summary["metrics"][name] for name in ("ttft_ms", "rtf", "underrun_ms")] == [None] * 3
    assert "their sound is mp3" in run.summary["warnings"][0]


def test_transcription_has_a_real_time_factor_by_the_files_own_length(benchlua, server, tmp_path):
    (tmp_path / "a.wav").write_bytes(wav_header(8000) + bytes(24000))
    url = server(lambda e: e.reply(200, {"text": "hi", "usage": {"type": "duration", "seconds": 2}})).url
    lua = f'given.items = {{ {{ audio = bl.media.file("{tmp_path}/a.wav"), stream = false }} }}'
    run = measure(benchlua, tmp_path, url, backend="openai-audio", lua=lua, tokenizer=False)
    assert run.summary["metrics"]["rtf"]["max"] == pytest.approx(run.record["e2el_ms"] / 1500, rel=1e-2)


def test_images_are_timed_from_the_first_partial(ask):
    run = ask("openai-images", events({"type": "queued"}, PARTIAL, PARTIAL, COMPLETED))
    assert (run.record["quantities"], len(run.record["itl_ms"])) == ({"images": 1}, 2)


def test_a_server_that_does_not_stream_images_has_no_ttft(ask):
    run = ask("openai-images", lambda e: e.reply(200, {"data": [IMAGE]}))
    assert (run.record["quantities"], run.record["ttft_ms"]) == ({"images": 1}, None)
    assert run.record["e2el_ms"] > 0


@pytest.mark.parametrize(
    ("answer", "item", "words"),
    [
        (events(PARTIAL), {}, "0 of the 1"),
        (events(COMPLETED), {"n": 2, "stream": True}, "1 of the 2"),
        (lambda e: e.reply(200, {"data": [IMAGE, {"b64_json": ""}]}), {"extra": {"n": 2}}, "1 of the 2"),
        (events(PARTIAL, {"type": "error", "error": {"message": "blocked"}}), {}, "blocked"),
    ],
    ids=["only a partial", "too few streamed", "too few", "error"],
)
def test_fewer_images_than_asked_fail(ask, answer, item, words):
    assert words in ask("openai-images", answer, {"prompt": "A cat.", **item}, expect=3).err


@pytest.mark.parametrize(
    ("backend", "options", "faults"),
    [
        ("openai-speech", {}, {"truncate": "truncated", "early-end": "truncated"}),
        ("openai-speech", {"response_format": "pcm"}, {"truncate": "truncated", "error": "truncated"}),
        ("openai-speech", {"stream_format": "sse"}, {"error": "server", "malformed": "malformed"}),
        ("openai-images", {}, {"error": "server", "early-end": "server", "malformed": "malformed"}),
    ],
)
def test_the_mock_speaks_them_and_breaks_them(benchlua, mock, tmp_path, backend, options, faults):
    items = [{"prompt": "Two words."}] + [{"prompt": "a b", "headers": {"x-mock-fault": f}} for f in faults]
    url = mock("--ttft", "1ms", "--itl", "1ms").url
    whole, *broken = measure(benchlua, tmp_path, url, items=items, backend=backend, options=options).records
    assert whole["quantities"] == ({"audio_s": 0.8} if backend == "openai-speech" else {"images": 1})
    assert [record["error"]["kind"] for record in broken] == list(faults.values())


@pytest.mark.parametrize(
    ("backend", "limits", "figure"),
    [("openai-speech", "rtf=1000,underrun=60s", "audio_s"), ("openai-images", "ttft=60s", "images")],
)
def test_a_run_without_tokens_does_not_speak_of_them(benchlua, tmp_path, backend, limits, figure):
    flags = ("--backend", backend, "--requests", 2, "--input", 4, "--slo", limits, "--out", "run")
    result = benchlua("run", "--mock", *flags, "--threshold", f"{figure}_per_s > 0", expect=(0, 4))
    assert read_summary(tmp_path / "run")["slo_attainment"] == 1
    assert f"{figure}/s" in result.out
    assert all(record["quantities"][figure] > 0 for record in read_records(tmp_path / "run"))
    page = (tmp_path / "run/report.html").read_text()
    assert f"{figure} a second" in page
    # The scenario's own text, and the library that draws, are not the page's words.
    words = re.sub(r"<(pre|style)\b.*?</\1>|<script>.*?</script>", "", page, flags=re.S)
    said = (result.out + result.err + words).replace(str(tmp_path), "")
    assert re.findall(r".{0,40}(?:token|tpot|tok/s).{0,40}", said, flags=re.I) == []
