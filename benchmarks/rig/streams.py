"""Every client against the referee's record, in the same closed loop."""

import statistics
from dataclasses import dataclass

from rig import tls
from rig.bench import Bench
from rig.clients import Client, Load
from rig.tables import print_table, progress

TTFT_MS = 50
START_UP_RUNS = 3
HEADER = [
    "client",
    "TTFT error, median",
    "mean, with connecting",
    "p99 ITL error",
    "CPU per event",
    "× floor",
    "× vllm-rs",
    "memory",
    "verdict",
]


@dataclass
class Pace:
    streams: int
    requests: int
    tokens: int
    itl_ms: float
    way: str = "plain"
    connections_open: bool = False  # the CPU for opening them is left out

    @property
    def title(self) -> str:
        if self.tokens == 1:
            return f"{self.requests:,} one-token requests, {self.streams} at once"
        title = f"{self.streams:,} at once, {self.streams * 1000 / self.itl_ms:,.0f} events/s"
        if self.way != "plain":
            title += (
                f", TLS{' through nginx' * (self.way == 'nginx')} (OpenSSL config: {tls.openssl_config()})"
            )
        return title + ", connections open" * self.connections_open


PACES = {
    "1": Pace(1, 40, 50, 5),
    "100": Pace(100, 500, 50, 20),
    "1000": Pace(1000, 3000, 50, 40),
    "1000-fast": Pace(1000, 3000, 100, 20),
    "1000-tls": Pace(1000, 3000, 50, 40, "tls", connections_open=True),
    "500-nginx": Pace(500, 1500, 50, 40, "nginx"),
    "10000": Pace(10000, 20000, 12, 400),
    "one-token": Pace(100, 50000, 1, 0),
}


def start_up_cpu_s(bench: Bench, client: Client, pace: Pace) -> float:
    """What is not held against it: loading the program and its tokenizer, found by runs of one request.

    The first does not count. A virtual machine may give idle memory back to its host, and the run that
    fetches it again can take several times the CPU of those that follow, the measured one among them.
    """
    streams = pace.streams if pace.connections_open else 1
    # A reply this slow makes each stream open a connection of its own.
    with bench.serving(1500 if pace.connections_open else 0, 0, pace.way) as referee:
        command = client.command(Load(referee, streams, streams, 1, bench.tokenizer))
        runs_s = [bench.run(command)[1].cpu_s for _ in range(1 + START_UP_RUNS)]
    return statistics.median(runs_s[1:])


def measure(bench: Bench, client: Client, pace: Pace) -> tuple[float | None, list[str]]:
    """Returns its CPU per event in microseconds, and its row but for the ratios."""
    progress(f"{pace.title}: {client.name}")
    start_up_s = start_up_cpu_s(bench, client, pace)
    with bench.serving(TTFT_MS if pace.tokens > 1 else 0, pace.itl_ms, pace.way) as referee:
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


def compare(bench: Bench, clients: list[Client], pace: Pace, rounds: int) -> None:
    """The clients take turns. Each one's row is that of its round with the median CPU."""
    clients = [client for client in clients if client.speaks_tls or pace.way == "plain"]
    results = [[measure(bench, client, pace) for client in clients] for _ in range(rounds)]
    medians = [
        sorted(own, key=lambda result: result[0] or 0)[rounds // 2] for own in zip(*results, strict=True)
    ]
    cpu_of = {row[0]: cpu for cpu, row in medians}
    others = [cpu_of.get("floor"), cpu_of.get("vllm-rs")]
    rows = [
        [*row[:5], *(f"{cpu / other:.2f}" if cpu and other else "" for other in others), *row[5:]]
        for cpu, row in medians
    ]
    print_table(pace.title, HEADER, rows)
