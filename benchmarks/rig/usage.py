"""Runs a client on one core, and measures the CPU and memory of all its processes."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

POLL_S = 0.2
TICKS_PER_S = os.sysconf("SC_CLK_TCK")


@dataclass
class Usage:
    cpu_s: float
    memory_mb: float
    exit_code: int | None  # None: it ran out of time


def family_of(pid: int) -> list[int]:
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        children += [int(child) for child in listing.read_text().split()]
    return [pid] + [member for child in children for member in family_of(child)]


def read_process(pid: int, shares_memory: bool) -> tuple[float, float]:
    """Its CPU seconds, and its megabytes: the peak, or a fair share of them now where there are several."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    file, label = ("smaps_rollup", "Pss:") if shares_memory else ("status", "VmHWM:")
    lines = [line for line in Path(f"/proc/{pid}/{file}").read_text().splitlines() if line.startswith(label)]
    return (int(fields[11]) + int(fields[12])) / TICKS_PER_S, int(lines[0].split()[1]) / 1024 if lines else 0


def run(
    command: Sequence[object],
    core: int,
    folder: Path,
    limit_s: float,
    meanwhile: Callable[[int], None] | None = None,
) -> Usage:
    with (folder / "output.txt").open("w") as output:
        process = subprocess.Popen(
            ["taskset", "-c", str(core), *map(str, command)],
            cwd=folder,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    cpu_by_process: dict[int, float] = {}
    memory_mb, deadline = 0.0, time.monotonic() + limit_s
    if meanwhile:
        meanwhile(process.pid)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        with contextlib.suppress(OSError):
            family = family_of(process.pid)
            readings = {pid: read_process(pid, len(family) > 1) for pid in family}
            cpu_by_process.update({pid: cpu_s for pid, (cpu_s, _) in readings.items()})
            memory_mb = max(memory_mb, sum(megabytes for _, megabytes in readings.values()))
        if time.monotonic() > deadline:
            os.killpg(process.pid, signal.SIGKILL)
        time.sleep(POLL_S)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    cpu_s = max(ended[2].ru_utime + ended[2].ru_stime, sum(cpu_by_process.values()))
    return Usage(cpu_s, memory_mb, process.returncode if time.monotonic() < deadline else None)
