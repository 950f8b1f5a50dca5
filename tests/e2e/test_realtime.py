"""The two Realtime backends, against the mock and a recording."""

import base64
import math
import struct
from pathlib import Path

import pytest
from harness import read_lines, read_records, read_summary
from socket_server import write_wav

RECORDED = Path(__file__).parents[1] / "fixtures/streams/speech-to-speech.jsonl"
LOUD = b"\x00\x10"


@pytest.fixture
def speak(benchlua, mock, scenario, tmp_path):
    """Runs one session, in which `audio` is 0.2 s of speech. The result has what the mock heard."""

    def run(session, *flags, backend="openai-realtime", options="", fields="", samples=LOUD * 4800):
        write_wav(tmp_path / "speech.wav", samples)
        path = scenario(
            f"""local audio = bl.media.file("speech.wav")
            return bl.scenario({{ target = {{ backend = "{backend}", options = {{ {options} }} }}, {fields}
              load = {{ requests = 1 }}, session = function(ctx) {session} end }})"""
        )
        server = mock("--ttft", "100ms", "--itl", "1ms", "--ping", "20ms", "--log", "log", *flags)
        done = benchlua("run", path, "--url", server.url.replace("http", "ws"), "--out", "out", expect=None)
        assert (tmp_path / "out/summary.json").exists(), done.err
        done.records, done.summary = read_records(tmp_path / "out"), read_summary(tmp_path / "out")
        log = read_lines(tmp_path / "log")
        start = max(i for i, line in enumerate(log) if line["path"] == "/v1/realtime" and not line["body"])
        done.heard = [line["body"] for line in log[start:] if line["body"]]
        return done

    return run


def test_response_latency_counts_from_the_end_of_speech(speak, tmp_path):
    fields = 'slo = { response_latency = "50ms" }, thresholds = { "response_latency.p50 < 50ms" },'
    run = speak("ctx:send({ audio = audio, max_tokens = 5 })", fields=fields)
    (record,) = run.records
    assert (
        record["response_latency_ms"] >= 100 and record["ttft_ms"] - record["response_latency_ms"] >= 179.99
    )
    assert (record["quantities"]["audio_s"], record["finish_reason"], len(record["itl_ms"])) == (
        0.1,
        "length",
        4,
    )
    assert run.summary["slo_attainment"] == 0 and not run.summary["thresholds"][0]["pass"]
    assert "The reply began" in run.out and "Target      ws://" in run.out
    making_ms = record["response_latency_ms"] + sum(record["itl_ms"])
    assert run.summary["metrics"]["rtf"]["max"] == pytest.approx(making_ms / 100, abs=0.001)
    sent = [base64.b64decode(event["audio"]) for event in run.heard if "audio" in event]
    assert sent == [LOUD * 480] * 10
    assert (
        "response_latency" in run.out
        and "Response latency by time" in (tmp_path / "out/report.html").read_text()
    )


def test_the_servers_wait_for_silence_is_part_of_it_and_a_files_own_silence_is_not(speak):
    run = speak("ctx:send({ audio = audio })", options="silence_ms = 200", samples=LOUD * 2400 + bytes(48000))
    (record,) = run.records
    assert record["ttft_ms"] >= 380 and record["response_latency_ms"] > 0
    assert record["ttft_ms"] - record["response_latency_ms"] == pytest.approx(
        80 + record["message_lag_ms"][5], abs=0.01
    )
    assert not any(event["type"].endswith(("commit", "response.create")) for event in run.heard)


def test_a_reply_that_ends_in_mid_speech_fails(speak):
    paused = LOUD * 480 + bytes(48000 * 10) + LOUD * 480
    run = speak("ctx:send({ audio = audio, max_tokens = 1 })", options="silence_ms = 40", samples=paused)
    assert run.records[0]["error"]["code"] == "cut_off"


def test_an_interruption_stops_the_reply_and_the_session_goes_on(speak):
    session = 'ctx:send({ prompt = "a", max_tokens = 4000, interrupt = "50ms" }) ctx:send({ prompt = "b", max_tokens = 2, interrupt = 60 })'
    stopped, whole = speak(session, "--itl", "20ms").records
    assert stopped["ok"] and stopped["finish_reason"] == "barge_in" and stopped["interrupt_latency_ms"] > 0
    assert (
        whole["ok"]
        and whole["output_tokens"] == 2
        and not {"interrupt_latency_ms", "connect_ms"} & set(whole)
    )


def test_a_later_turn_sends_only_what_the_server_has_not_heard(speak):
    session = """local messages = { { role = "system", content = "s" }, { role = "user", content = "one" } }
      messages[3] = ctx:send({ messages = messages, max_tokens = 3 }).message
      messages[4] = { role = "user", content = "two" }
      ctx:send({ messages = messages, max_tokens = 3, extra = { session = { instructions = "Be brief." } } })"""
    run = speak(session, options='output = "text"')
    assert [event["item"]["content"][0]["text"] for event in run.heard if "item" in event] == [
        "s",
        "one",
        "two",
    ]
    assert [event["session"].get("instructions") for event in run.heard if "session" in event] == [
        None,
        "Be brief.",
    ]
    assert [(record["output_tokens"], "quantities" in record) for record in run.records] == [(3, False)] * 2
    asked = [event["response"] for event in run.heard if event["type"] == "response.create"]
    assert asked == [{"output_modalities": ["text"]}] * 2


@pytest.mark.parametrize("options", ["silence_ms = 400", "", 'output = "text"'])
def test_a_real_servers_turn_and_what_it_ignores(benchlua, scenario, socket_server, tmp_path, options):
    async def probe(socket):
        await socket.send('{"type":"response.output_text.delta","delta":"hi"}')
        await socket.send('{"type":"response.done","response":{"status":"completed"}}')

    async def recorded(socket):
        while "buffer.append" not in await socket.recv():
            pass
        for event in RECORDED.read_text().splitlines():
            await socket.send(event)
        async for _ in socket:
            pass

    write_wav(tmp_path / "speech.wav", LOUD * 480)
    path = scenario(
        f"""return bl.scenario({{ target = {{ backend = "openai-realtime", model = "m", options = {{ {options} }} }},
          load = {{ requests = 1 }}, session = function(ctx) ctx:send({{ audio = bl.media.file("speech.wav") }}) end }})"""
    )
    benchlua("run", path, "--url", socket_server(recorded, probe=probe).url, "--out", "out", expect=None)
    (record,) = read_records(tmp_path / "out")
    warned = any(
        "it was told not to" in str(warning) for warning in read_summary(tmp_path / "out")["warnings"]
    )
    assert warned == ("silence_ms" not in options)
    if "text" in options:
        assert "answers with sound" in record["error"]["message"]
    else:
        assert (record["ok"], record["input_tokens"], record["output_tokens"]) == (True, 265, 16)
        assert record["quantities"]["audio_s"] == 0.191375


def test_the_transcript_trails_the_speech(speak):
    session = 'for _ = 1, 2 do assert(ctx:send({ audio = audio }).text == " word word") end'
    run = speak(session, backend="vllm-realtime", samples=LOUD * 12000)
    for record in run.records:
        assert (
            record["transcript_lag_ms"] >= 100 and record["e2el_ms"] - record["transcript_lag_ms"] >= 479.99
        )
    assert run.summary["quantities"]["speech_s"]["total"] == 1
    assert [event.get("final") for event in run.heard if event["type"].endswith("commit")] == [None, True] * 2


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("error", "server"),
        ("503", "server"),
        ("truncate", "truncated"),
        ("early-end", "truncated"),
        ("malformed", "malformed"),
    ],
)
def test_the_mocks_faults(speak, fault, kind):
    run = speak('ctx:send("a")', "--ttft", "1ms", "--fault", fault, "--fault-skip", 1)
    assert run.records[0]["error"]["kind"] == kind


def dry_run_of(benchlua, scenario, expect=0):
    path = scenario(
        """return bl.scenario({ target = { url = "wss://127.0.0.1/v1/realtime?model=m", backend = "openai-realtime" },
        dataset = function() return { audio = bl.media.file("a.wav") } end, load = { requests = 1 } })"""
    )
    return benchlua("run", path, "--dry-run", expect=expect)


def test_other_rates_and_stereo_are_converted(benchlua, scenario, tmp_path):
    def tone(rate):
        return [round(20000 * math.sin(2 * math.pi * 200 * i / rate)) for i in range(rate // 10)]

    write_wav(tmp_path / "a.wav", b"".join(struct.pack("<hh", value, 0) for value in tone(44100)), 44100, 2)
    (line,) = dry_run_of(benchlua, scenario).lines
    frames = [message for message in line["body"] if "audio" in message["json"]]
    samples = struct.unpack("<2400h", b"".join(base64.b64decode(frame["json"]["audio"]) for frame in frames))
    assert line["url"] == "wss://127.0.0.1/v1/realtime?model=m"
    assert [frame["at_s"] for frame in frames] == [0, 0.02, 0.04, 0.06, 0.08]
    assert list(samples) == pytest.approx(tone(24000), abs=5)


def test_other_sample_sizes_are_refused(benchlua, scenario, tmp_path):
    write_wav(tmp_path / "a.wav", bytes(300), width=3)
    assert "a.wav is not a WAV file of 16-bit samples" in dry_run_of(benchlua, scenario, expect=2).err


def test_each_session_keeps_a_connection_to_its_own_replica(benchlua, mock, scenario, tmp_path):
    urls = ", ".join(f'"{mock("--ttft", "1ms", "--itl", "1ms").url}"' for _ in range(2))
    path = scenario(
        f"""return bl.scenario({{ target = {{ backend = "openai-realtime", url = {{ {urls} }} }},
        load = {{ requests = 2 }}, session = function(ctx) ctx:send("a") ctx:send("b") end }})"""
    )
    benchlua("run", path, "--out", "out", expect=(0, 4))
    records = read_records(tmp_path / "out")
    assert [(record["ok"], "connect_ms" in record) for record in records] == [(True, True), (True, False)] * 2
    assert len({record["tags"]["replica"] for record in records}) == 2


def test_a_dry_run_warns_of_no_reply(benchlua, scenario, tmp_path):
    write_wav(tmp_path / "speech.wav", LOUD * 48000)
    path = scenario(
        """return bl.scenario({ target = { backend = "openai-realtime", url = "ws://127.0.0.1:1" },
        load = { requests = 1 }, session = function(ctx) ctx:send({ audio = bl.media.file("speech.wav") }) end })"""
    )
    result = benchlua("run", path, "--dry-run")
    assert len(result.lines) == 1 and "a reply lacks" not in result.err
