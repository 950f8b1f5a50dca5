"""Every client against the referee's record, in the same closed loop."""

import statistics
from dataclasses import dataclass

from rig.bench import Bench
from rig.clients import Client, Load
from rig.tables import print_table, progress

TTFT_MS = 50
HEADER = [
    "client",
    "TTFT error, median",
    "mean",
    "p99 ITL error",
    "CPU per event",
    "× floor",
    "memory",
    "verdict",
]


@dataclass
class Pace:
    streams: int
    requests: int
    tokens: int
    itl_ms: float

    @property
    def title(self) -> str:
        if self.tokens == 1:
            return f"{self.requests:,} one-token requests, {self.streams} at once"
        return f"{self.streams:,} at once, {self.streams * 1000 / self.itl_ms:,.0f} events/s"


PACES = {
    "1": Pace(1, 20, 50, 5),
    "100": Pace(100, 500, 50, 20),
    "1000": Pace(1000, 3000, 50, 40),
    "1000-fast": Pace(1000, 3000, 100, 20),
    "10000": Pace(10000, 20000, 12, 400),
    "one-token": Pace(100, 50000, 1, 0),
}


def start_up_cpu_s(bench: Bench, client: Client) -> float:
    """A run of one request: what loading the program and its tokenizer costs, which is not held against it."""
    with bench.serving(0, 0) as referee:
        return bench.run(client.command(Load(referee, 1, 1, 1, bench.tokenizer)))[1].cpu_s


def measure(bench: Bench, client: Client, pace: Pace, start_up_s: float) -> tuple[float | None, list[str]]:
    """Returns its CPU per event in microseconds, and its row but for the ratio."""
    progress(f"{pace.title}: {client.name}")
    with bench.serving(TTFT_MS if pace.tokens > 1 else 0, pace.itl_ms) as referee:
        folder, used = bench.run(
            client.command(Load(referee, pace.streams, pace.requests, pace.tokens, bench.tokenizer))
        )
        truth, true_p99_ms = [served.ttft_ms for served in referee.truth(pace.requests)], referee.gap_p99_ms()
    if used.exit_code != 0:
        progress((folder / "output.txt").read_text()[-1000:])
        why = f"no result in {bench.limit_s:.0f} s" if used.exit_code is None else f"exit {used.exit_code}"
        return None, [client.name, why, "", "", "", f"{used.memory_mb:,.0f} MB", ""]
    errors, verdict = ["", "", ""], ""
    if client.read:
        said = client.read(folder)
        errors[0] = f"{said.ttft_median_ms - statistics.median(truth):,.3f} ms"
        errors[1] = f"{said.ttft_mean_ms - statistics.mean(truth):,.3f} ms"
        if said.itl_p99_ms and pace.tokens > 1:
            errors[2] = f"{said.itl_p99_ms / (true_p99_ms or pace.itl_ms) - 1:.2%}"
        verdict = {True: "VALID", False: "INVALID", None: ""}[said.valid]
        if said.ok != pace.requests:
            verdict += f" {said.ok:,} of {pace.requests:,} succeeded"
    if client.burns_cpu:
        return None, [client.name, *errors, "", f"{used.memory_mb:,.0f} MB", verdict]
    cpu_us = max(used.cpu_s - start_up_s, 0) * 1e6 / (pace.requests * pace.tokens)
    return cpu_us, [client.name, *errors, f"{cpu_us:,.1f} µs", f"{used.memory_mb:,.0f} MB", verdict]


def compare(bench: Bench, clients: list[Client], paces: list[str]) -> None:
    """The first client is the floor."""
    start_ups = [start_up_cpu_s(bench, client) for client in clients]
    for pace in (PACES[name] for name in paces):
        results = [
            measure(bench, client, pace, start_up)
            for client, start_up in zip(clients, start_ups, strict=True)
        ]
        floor_us = results[0][0]
        rows = [
            [*row[:5], f"{cpu / floor_us:.2f}" if cpu and floor_us else "", *row[5:]] for cpu, row in results
        ]
        print_table(pace.title, HEADER, rows)
