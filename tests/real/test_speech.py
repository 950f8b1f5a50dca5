"""Real speech from espeak-ng, behind a small server that keeps its own record of what it sent."""

import io
import subprocess
import time
import wave

import pytest
from exchanges import measure

SENTENCES = ["Hello.", "The quick brown fox jumps over the lazy dog.", "It is 21 degrees in Zürich today."]
THINKING_S, STALL_S, LEAD_S = 0.12, 0.5, 0.2
# Generous, since Python's own stamps are late on a busy machine.
SLACK_MS = 60


@pytest.mark.parametrize("kind", ["wav", "pcm"])
def test_our_figures_are_those_of_the_servers_own_record(benchlua, server, tmp_path, kind):
    truths = []

    def speak(exchange):
        """Sends espeak-ng's header at once, as it wrote it for a pipe; then a little sound, and late the rest."""
        file = subprocess.run(
            ["espeak-ng", "--stdout", exchange.json["input"]], capture_output=True, check=True
        ).stdout
        with wave.open(io.BytesIO(file)) as sound:
            rate, samples = sound.getframerate(), sound.readframes(len(file))
        exchange.begin(f"audio/{kind}")
        if exchange.json["response_format"] == "wav":
            exchange.write(file[: -len(samples)])
        lead, times = int(rate * LEAD_S) * 2, []
        for wait_s, piece in ((THINKING_S, samples[:lead]), (STALL_S, samples[lead:])):
            time.sleep(wait_s)
            times.append((time.monotonic() - exchange.at) * 1000)
            exchange.write(piece)
        truths.append((len(samples) / 2 / rate, *times))
        exchange.end()

    options = {"response_format": "pcm", "sample_rate": 22050} if kind == "pcm" else {}
    items = [{"input": sentence} for sentence in SENTENCES]
    run = measure(
        benchlua, tmp_path, server(speak).url, items=items, backend="openai-speech", options=options
    )
    for record, (length_s, first_ms, last_ms) in zip(run.records, truths[1:], strict=True):
        print(
            kind, record["ttft_ms"] - first_ms, record["underrun_ms"] - (last_ms - first_ms - 1000 * LEAD_S)
        )
        assert record["quantities"]["audio_s"] == pytest.approx(length_s, abs=1e-6)
        assert first_ms <= record["ttft_ms"] < first_ms + SLACK_MS
        assert record["underrun_ms"] == pytest.approx(last_ms - first_ms - 1000 * LEAD_S, abs=SLACK_MS)
    worst = max(last_ms / 1000 / length_s for length_s, _, last_ms in truths[1:])
    assert run.summary["metrics"]["rtf"]["max"] == pytest.approx(worst, rel=0.1)
