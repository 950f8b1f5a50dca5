#!/usr/bin/env python3
"""What explaining a run and keeping its exchanges add to its CPU time and memory. docs/explain.md has the figures."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from rig.tables import print_table

BINARY = os.environ.get("BENCHLUA", str(Path(__file__).resolve().parent.parent / "build/benchlua"))
SCENARIO = """local bl = require("benchlua")
if not bl.param("explain", true) then
  local function nothing() end
  local function explain(_, summary) summary.why, summary.slo_misses, summary.engine = {}, {}, {} return {} end
  require("benchlua.explain").new = function()
    return { request = nothing, probe = nothing, event = nothing, explain = explain }
  end
end
return bl.scenario({ scrape = false,
  dataset = bl.datasets.random({ input_tokens = 32, output_tokens = bl.param("output", 1) }) })
"""
# The load's name, its flags, and how many pairs of runs it gets.
LOADS = [
    ("1,000 streams of 64 tokens", "--concurrency 1000 --requests 3000 -p output=64", 4),
    ("20,000 one-token requests", "--concurrency 64 --requests 20000", 6),
    ("200,000 one-token requests", "--concurrency 64 --requests 200000", 2),
]


def measure(url: str, flags: str) -> tuple[float, float]:
    """CPU seconds, and the peak of memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "load.lua").write_text(SCENARIO)
        command = [BINARY, "run", "load.lua", "--url", url, "--quiet", *flags.split()]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as run:
            _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"{flags}: the run failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    rows, command = [], [BINARY, "mock", "--port", "0", "--ttft", "0", "--itl", "20ms"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock:
        try:
            assert mock.stdout
            url = next(word for word in mock.stdout.readline().split() if "://" in word)
            for name, flags, pairs in LOADS:
                sides = (flags + " -p explain=false --keep none", flags)
                runs = [measure(url, side) for _ in range(pairs) for side in sides]
                off, on = ([*map(statistics.median, zip(*runs[i::2], strict=True))] for i in (0, 1))
                cpu = f"{off[0]:.2f} to {on[0]:.2f} s ({on[0] / off[0] - 1:+.0%})"
                rows.append([name, cpu, f"{off[1]:.0f} to {on[1]:.0f} MB"])
        finally:
            mock.terminate()
    print_table("Without and with", ["Load", "CPU", "Memory"], rows)


if __name__ == "__main__":
    main()
