#!/usr/bin/python3
"""Usage: benchmarks/voice.py [SESSIONS...]

Holds that many voice sessions (default: 300) on one core, against programs/voice_server.py on
another. Each sends and receives 20 ms of sound every 20 ms, and all overlap for 4 s. Our send lag and
our times are then checked against the server's record.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import wave
from itertools import accumulate, pairwise
from pathlib import Path

HERE = Path(__file__).resolve().parent
BINARY = os.environ.get("BENCHLUA", str(HERE.parent / "build/benchlua"))
ARRIVALS_PER_S, OVERLAP_S, FRAME_MS = 200, 4, 20


def write_speech(path: Path, frames: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 24000, 0, "NONE", ""))
        file.writeframes(os.urandom(960 * frames))


def run(sessions: int, folder: Path) -> float:
    """Gives the milliseconds that the host took from the client."""
    frames = round((sessions / ARRIVALS_PER_S + OVERLAP_S) * 1000 / FRAME_MS)
    write_speech(folder / "speech.wav", frames)
    cores = sorted(os.sched_getaffinity(0))
    server_words = [sys.executable, f"{HERE}/programs/voice_server.py", str(frames), f"{folder}/record.json"]
    with subprocess.Popen(
        ["taskset", "-c", str(cores[-1]), *server_words], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        assert server.stdout
        url = f"ws://127.0.0.1:{int(server.stdout.readline())}"
        params = [f"sessions={sessions}", f"rate={ARRIVALS_PER_S}", f"speech={folder}/speech.wav"]
        words = [
            BINARY,
            "run",
            str(HERE / "voice.lua"),
            "--url",
            url,
            "--out",
            str(folder / "out"),
            "--quiet",
        ]
        words += [word for param in params for word in ("-p", param)]
        before_ms = stolen_ms()
        subprocess.run(["taskset", "-c", str(cores[0]), *words], stdout=subprocess.DEVNULL, check=False)
        return stolen_ms() - before_ms


def stolen_ms() -> float:
    """How long a virtual machine's host has kept the client's core from it."""
    core = f"cpu{min(os.sched_getaffinity(0))}"
    row = next(
        words for words in map(str.split, Path("/proc/stat").read_text().splitlines()) if words[0] == core
    )
    return int(row[8]) * 1000 / os.sysconf("SC_CLK_TCK")


def spread(values: list[float]) -> str:
    cuts = statistics.quantiles(values, n=100)
    return f"median {cuts[49]:.3f} ms, p99 {cuts[98]:.3f} ms"


def report(sessions: int, folder: Path) -> None:
    summary = json.loads((folder / "out/summary.json").read_text())
    theirs = json.loads((folder / "record.json").read_text())
    records = map(json.loads, (folder / "out/requests.jsonl").read_text().splitlines())
    errors: list[float] = []
    lateness: list[float] = []
    server_lag: list[float] = []
    for record in (record for record in records if record["ok"] and record["phase"] == "measure"):
        heard, wrote = (theirs[str(record["index"])][key] for key in ("heard", "wrote"))
        offsets = [ns / 1e6 - i * FRAME_MS for i, ns in enumerate(heard) if ns]
        start_ms = min(offsets)  # of the frame that was the least late
        lateness += [offset - start_ms for offset in offsets]
        server_lag += [abs((after - before) / 1e6 - FRAME_MS) for before, after in pairwise(wrote)]
        if heard[0]:
            ours = accumulate([record["ttft_ms"], *record["itl_ms"]])
            errors += [abs(ms - (ns - heard[0]) / 1e6) for ms, ns in zip(ours, wrote, strict=True)]
    client, lag = summary["client"], summary["client"]["message_lag_ms"]
    print(f"{sessions} sessions: {summary['requests']['ok']} ok, peak {summary['peak_concurrency']} at once")
    print(
        f"  verdict                      {'valid' if summary['verdict']['valid'] else summary['verdict']['reasons']}"
    )
    print(f"  send lag, by our record      median {lag['p50']:.3f} ms, p99 {lag['p99']:.3f} ms")
    print(f"  send lag, by the server's    {spread(lateness)}")
    print(f"  error of a frame's time      {spread(errors)}, over {len(errors)} frames")
    print(f"  the server's own unevenness  {spread(server_lag)}")
    print(
        f"  client                       {client['cpu_s']:.1f} s of CPU ({client['wire_cpu_s']:.1f} s on the wire thread) in {summary['duration_s']:.1f} s, {client['rss_mb']:.0f} MB"
    )


def main() -> None:
    if not all(word.isdigit() for word in sys.argv[1:]):
        sys.exit(__doc__)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for sessions in map(int, sys.argv[1:] or ["300"]):
        with tempfile.TemporaryDirectory() as folder:
            lost_ms = run(sessions, Path(folder))
            report(sessions, Path(folder))
            print(f"  the host took the core for   {lost_ms:.0f} ms")


if __name__ == "__main__":
    main()
