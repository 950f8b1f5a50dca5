"""vllm-realtime against vLLM's own WebSocket route."""

from pathlib import Path

from harness import read_lines, read_records
from servers import free_port, script, serving
from socket_server import write_wav

SESSION = """local audio = bl.media.file("speech.wav")
return bl.scenario({ target = { backend = "vllm-realtime" }, load = { requests = 1 },
  session = function(ctx) for _ = 1, 2 do assert(ctx:send({ audio = audio }).text == " word word word") end end })"""


def test_two_turns_and_a_wrong_model(benchlua, scenario, tmp_path):
    write_wav(tmp_path / "speech.wav", b"\x00\x10" * 17600, rate=16000)
    port, log = free_port(), tmp_path / "turns.jsonl"
    command = [
        script("vllm-server", "--environment") / "bin/python",
        "-P",
        Path(__file__).with_name("realtime_server.py"),
        port,
        log,
    ]
    env = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1"}
    run = ("run", scenario(SESSION), "--url", f"ws://127.0.0.1:{port}/v1/realtime", "--model")
    with serving(command, f"http://127.0.0.1:{port}/health", tmp_path / "server.log", env):
        benchlua(*run, "speech", "--out", "out", expect=(0, 4))
        assert "The model `other` does not exist" in benchlua(*run, "other", expect=3).err
    records = read_records(tmp_path / "out")
    for record, turn in zip(records, read_lines(log)[1:], strict=True):
        print(f"transcript_lag {record['transcript_lag_ms']} ms; the server's own {turn['lag_ms']:.3f} ms")
        assert (turn["samples"], record["input_tokens"], record["output_tokens"]) == (17600, 7, 3)
        assert turn["lag_ms"] <= record["transcript_lag_ms"] < turn["lag_ms"] + 200
    assert ["connect_ms" in record for record in records] == [True, False]
