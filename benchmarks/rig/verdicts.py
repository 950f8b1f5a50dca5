"""Whether the verdict is right: false alarms, the bound that a valid run states, and provoked faults."""

import json
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from rig.bench import Bench
from rig.referee import Served
from rig.tables import print_table, progress

ORDINARY_RUNS = 50
ORDINARY_LOADS = [
    ("--rate", 5, "--requests", 8, "-p", "output=20"),
    ("--rate", 100, "--requests", 150, "-p", "output=20"),
    ("--rate", 1000, "--requests", 1500, "-p", "output=20"),
    ("--concurrency", 32, "--requests", 128, "-p", "output=20"),
    ("--concurrency", 500, "--requests", 2000, "-p", "output=20"),
]
FAULT_LOAD = ("--rate", 500, "--requests", 1500, "-p", "output=20")
ROUNDING_MS = 0.002


def beyond_bound(folder: Path, served: list[Served]) -> list[float]:
    """By how much each request's TTFT error passed its own stated bound, and the referee's time to write."""
    records = [json.loads(line) for line in (folder / "run/requests.jsonl").read_text().splitlines()]
    measured = sorted(
        (record for record in records if record["phase"] == "measure"), key=lambda r: r["sent_s"]
    )
    return [
        abs(record["ttft_ms"] - true.ttft_ms) - record["stamp_error_ms"] - true.first_write_s * 1000
        for record, true in zip(measured, served, strict=True)
    ]


def ordinary(bench: Bench) -> None:
    alarms, checked, outside = 0, 0, 0
    for number in range(ORDINARY_RUNS):
        with bench.serving(50, 20) as referee:
            folder, summary, _ = bench.run_benchlua(referee, *ORDINARY_LOADS[number % 5], "--seed", number)
            served = referee.truth(summary["requests"]["ok"])
        if summary["verdict"]["valid"]:
            excess = beyond_bound(folder, served)
            checked, outside = checked + len(excess), outside + sum(ms > ROUNDING_MS for ms in excess)
            progress(f"run {number + 1}: VALID, at most {max(excess):+.3f} ms from the bound")
        else:
            alarms += 1
            progress(f"run {number + 1}: {summary['verdict']['reasons']}")
    header = ["ordinary runs", "INVALID", "requests of the valid ones", "outside their stated bound"]
    print_table("False alarms", header, [[str(ORDINARY_RUNS), str(alarms), f"{checked:,}", str(outside)]])


def stop_for_300_ms(pid: int) -> None:
    time.sleep(1.5)
    os.kill(pid, signal.SIGSTOP)
    time.sleep(0.3)
    os.kill(pid, signal.SIGCONT)


def starve(core: int) -> Callable[[int], None]:
    def crowd(_: int) -> None:
        spin = ["timeout", "4", "taskset", "-c", str(core), "sh", "-c", "while :; do :; done"]
        for spinner in [subprocess.Popen(spin) for _ in range(32)]:
            spinner.wait()

    return crowd


def provoked(bench: Bench) -> None:
    def few_descriptors() -> Bench:
        wrapper = bench.scratch / "few-descriptors"
        wrapper.write_text(f'#!/bin/sh\nulimit -n 128\nexec "{bench.benchlua}" "$@"\n')
        wrapper.chmod(0o755)
        return Bench(**{**vars(bench), "benchlua": wrapper})

    rows = []
    for name, on, ttft_ms, more, meanwhile in (
        ("stopped for 300 ms", bench, 50, (), stop_for_300_ms),
        ("32 busy processes on its core", bench, 50, (), starve(bench.client_core)),
        ("a dataset slower than the rate", bench, 50, ("-p", "work=0.004"), None),
        ("128 descriptors", few_descriptors(), 50, (), None),
        ("a server that takes 3 s", bench, 3000, (), None),
    ):
        with bench.serving(ttft_ms, 20) as referee:
            _, summary, _ = on.run_benchlua(referee, *FAULT_LOAD, *more, meanwhile=meanwhile)
            true_ms = statistics.median(served.ttft_ms for served in referee.truth(summary["requests"]["ok"]))
        causes = ", ".join(finding["cause"] for finding in summary["verdict"]["findings"])
        error_ms = summary["metrics"]["ttft_ms"]["p50"] - true_ms
        rows.append([name, f"INVALID: {causes}" if causes else "VALID", f"{error_ms:.3f} ms"])
    print_table("Provoked", ["case", "verdict", "TTFT error, median"], rows)
