#!/usr/bin/env python3
"""Usage: benchmarks/noisy_ab.py [TRIALS [SLOWDOWN]]

How often one `ab` finds a slowdown (default: 20 trials, 0.45) while two busy processes share the
client's core. With a slowdown of 0, it counts false alarms.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

BINARY = os.environ.get("BENCHLUA", str(Path(__file__).resolve().parent.parent / "build/benchlua"))
PINNED = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
SCENARIO = """local bl = require("benchlua")
return bl.scenario({
  dataset = bl.datasets.random({ input_tokens = 32, output_tokens = 16 }),
  load = { concurrency = 8, requests = 24 },
})"""


def start(stack: ExitStack, command: list[str]) -> subprocess.Popen[str]:
    process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(process.kill)
    return process


def start_mock(stack: ExitStack, factor: float) -> str:
    times = ["--ttft", f"{20 * factor}ms", "--itl", f"{4 * factor}ms"]
    output = start(stack, [BINARY, "mock", "--port", "0", *times]).stdout
    assert output
    return output.readline().split()[2]


def main(trials: int = 20, slowdown: float = 0.45) -> None:
    codes: Counter[int] = Counter()
    made = invalid = 0
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "ab.lua").write_text(SCENARIO)
        urls = [start_mock(stack, 1), start_mock(stack, 1 + slowdown)]
        for _ in range(2):
            start(stack, [*PINNED, "sh", "-c", "while :; do :; done"])
        for trial in range(trials):
            out = folder / str(trial)
            command = [*PINNED, BINARY, "ab", str(folder / "ab.lua"), *urls, "--out", str(out)]
            codes[subprocess.run(command, capture_output=True, check=False).returncode] += 1
            for path in out.glob("*/summary.json"):
                made += 1
                invalid += not json.loads(path.read_text())["verdict"]["valid"]
    print(f"Regression found in {codes[1]} of {trials}; none in {codes[0]}; no verdict in {codes[4]}.")
    print(f"{invalid} of {made} runs were INVALID.")


if __name__ == "__main__":
    main(*(kind(word) for kind, word in zip((int, float), sys.argv[1:], strict=False)))
