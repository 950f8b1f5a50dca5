"""A long run against a faulty server that is restarted now and then. SOAK_SECONDS=1200 is the full one."""

import os
import statistics
import time
from pathlib import Path

from accounts import accounted_for, finish, streams

SECONDS = int(os.environ.get("SOAK_SECONDS", "60"))
RATE = 100
FAULTS = "500=2%,429=2%,error=2%,truncate=2%,early-end=2%,malformed=2%,stall=2%,reset=2%,drip=1%"
# Samples are kept exactly until they fill their budget: 8 bytes for each of a reply's 19 gaps and 10 figures.
SAMPLE_BYTES = 8 * 29
SAMPLE_BUDGET_MB = 32


def usage(process):
    pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20, len(os.listdir(f"/proc/{process.pid}/fd"))


def test_memory_and_descriptors_stay_flat(spawn, mock, scenario, tmp_path):
    flags = ("--itl", "20ms", "--fault", FAULTS, "--fault-skip", 1)
    server = mock(*flags)
    path = scenario(streams(f"rate = {RATE}, duration = {SECONDS}", "idle_timeout = 2, timeout = 20"))
    client = spawn("run", path, "--url", server.url, "--out", "out", "--quiet")
    began, readings = time.monotonic(), []
    for step in range(1, 60):
        time.sleep(max(0, began + SECONDS * step / 60 - time.monotonic()))
        readings.append(usage(client))
        if step % 10 == 5:
            server.kill()
            server.wait()
            time.sleep(0.3)
            server = mock(*flags, "--port", server.url.rsplit(":", 1)[1])
    finish(client)

    _, summary = accounted_for(tmp_path / "out", RATE * SECONDS)
    assert set(summary["requests"]["errors"]) >= {
        "connect",
        "http",
        "malformed",
        "server",
        "timeout",
        "truncated",
    }
    quarters = [readings[start : start + 15] for start in range(0, 60, 15)]
    memory = [statistics.median(mb for mb, _ in quarter) for quarter in quarters]
    descriptors = [statistics.median(count for _, count in quarter) for quarter in quarters]
    print(f"by quarter: {[round(mb, 1) for mb in memory]} MB, {descriptors} descriptors")
    samples_mb = min(RATE * SECONDS / 2 * SAMPLE_BYTES / 2**20, SAMPLE_BUDGET_MB)
    assert memory[3] < memory[1] + samples_mb + 8
    assert descriptors[3] < 1.5 * descriptors[1] + 20
