"""Real speech, from espeak-ng, through nginx with TLS to a Realtime server on Python's `websockets`."""

import asyncio
import base64
import json
import shutil
import statistics
import subprocess
import time
import wave

import pytest
from certificates import certificate
from exchanges import measure
from servers import free_port, nginx

UPGRADE = 'proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";'
SERVER = """listen 127.0.0.1:{port} ssl; ssl_certificate {own.cert}; ssl_certificate_key {own.key};
location / {{ proxy_pass http://127.0.0.1:{upstream}; proxy_http_version 1.1; {upgrade} }}"""
SPEAK = 'for _, item in ipairs(given.items) do item.audio = bl.media.file("%s") end'


@pytest.fixture
def speech(tmp_path):
    path = tmp_path / "question.wav"
    subprocess.run([shutil.which("espeak-ng"), "-w", path, "What time is it in Oslo?"], check=True)
    return path


def test_speech_goes_up_in_real_time_and_comes_back(benchlua, socket_server, speech, tmp_path):
    turns = []

    async def echo(socket):
        frames, times = [], []
        async for message in socket:
            event = json.loads(message)
            if event["type"] == "input_audio_buffer.append":
                frames.append(event["audio"])
                times.append(time.monotonic())
            elif event["type"] == "response.create":
                await asyncio.sleep(0.2)
                waited_ms = (time.monotonic() - times[-1]) * 1000
                for frame in frames:
                    await socket.send(json.dumps({"type": "response.output_audio.delta", "delta": frame}))
                await socket.send('{"type": "response.done", "response": {"status": "completed"}}')
                turns.append((sum(len(base64.b64decode(frame)) for frame in frames), times, waited_ms))

    own, port = certificate(tmp_path, "nginx"), free_port()
    block = SERVER.format(own=own, port=port, upstream=socket_server(echo).port, upgrade=UPGRADE)
    with nginx(tmp_path, block), wave.open(str(speech)) as file:
        seconds = file.getnframes() / file.getframerate()
        target = {"backend": "openai-realtime", "model": "echo", "cacert": own.cert}
        run = measure(
            benchlua,
            tmp_path,
            f"wss://127.0.0.1:{port}",
            items=[{"max_tokens": 9}],
            lua=SPEAK % speech,
            **target,
        )
    size, times, waited_ms = turns[-1]
    print(f"response_latency {run.record['response_latency_ms']} ms; the server's own {waited_ms:.3f} ms")
    assert size / 48000 == pytest.approx(seconds, abs=0.001)
    assert run.record["quantities"]["audio_s"] == pytest.approx(seconds, abs=0.001)
    assert statistics.median(b - a for a, b in zip(times, times[1:])) == pytest.approx(0.02, abs=0.003)
    assert waited_ms <= run.record["response_latency_ms"] < waited_ms + 200


def test_nginx_without_the_upgrade_headers_is_a_clear_failure(benchlua, socket_server, tmp_path):
    own, port = certificate(tmp_path, "nginx"), free_port()
    with nginx(tmp_path, SERVER.format(own=own, port=port, upstream=socket_server(None).port, upgrade="")):
        target = {"backend": "openai-realtime", "model": "echo", "cacert": own.cert}
        run = measure(benchlua, tmp_path, f"wss://127.0.0.1:{port}", expect=3, **target)
    assert "HTTP 426" in run.err and "passes the Upgrade header on" in run.err
