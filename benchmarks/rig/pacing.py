"""benchlua alone: the rate that the server sees, growth with a run's length, and the start."""

import statistics
import subprocess
import tempfile
import time

from rig import clients
from rig.bench import Bench
from rig.tables import print_table

STARTS = 21


def rates(bench: Bench) -> None:
    rows = []
    for rate, requests in ((200, 1000), (1000, 5000), (5000, 25000), (None, 25000)):
        with bench.serving(0, 0) as referee:
            load = ("--rate", rate, "-p", "even=true") if rate else ()
            _, summary, _ = bench.run_benchlua(referee, "-p", "input=700", "--requests", requests, *load)
            served = referee.truth(requests)
        seen = (len(served) - 1) / (served[-1].arrival_s - served[0].arrival_s)
        lag = f"{summary['client']['lag_ms']['p99']:.3f} ms" if rate else ""
        rows.append([f"{rate:,}/s" if rate else "no rate", f"{seen:,.2f}/s", lag])
    print_table("700 tokens in, 1 out", ["asked", "the server saw", "p99 send lag"], rows)


def growth(bench: Bench) -> None:
    rows = []
    for requests in (20_000, 200_000, 2_000_000):
        with bench.serving(0, 0) as referee:
            _, _, used = bench.run_benchlua(referee, "--requests", requests, "--concurrency", 100)
        rows.append([f"{requests:,}", f"{used.cpu_s * 1e6 / requests:.1f} µs", f"{used.memory_mb:.0f} MB"])
    print_table("Longer runs", ["one-token requests", "CPU for each", "memory"], rows)


def start(bench: Bench) -> None:
    """Until the probe has reached the server."""
    times_ms = []
    with bench.serving(0, 0) as referee:
        for _ in range(STARTS):
            # The referee's clock starts anywhere, so a request of our own marks the moment.
            referee.mark()
            marked = time.perf_counter()
            command = clients.benchlua_command(bench.benchlua, referee, "--requests", 1)
            folder = tempfile.mkdtemp(dir=bench.scratch)
            started = time.perf_counter()
            subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, check=True)
            mark, probe, _ = referee.truth(3)
            times_ms.append((probe.arrival_s - mark.last_s - (started - marked)) * 1000)
    print_table(
        "Start", ["from exec to the first request, median"], [[f"{statistics.median(times_ms):.1f} ms"]]
    )
