"""Every client against the referee's record, in the same closed loop."""

import itertools
import statistics
from collections import Counter
from dataclasses import dataclass

from rig import tls
from rig.bench import Bench
from rig.clients import Client, Load
from rig.tables import print_table, progress

TTFT_MS = 50
START_UP_RUNS = 3
FORMS = {
    "TTFT error, median": "{:,.3f} ms",
    "mean, with connecting": "{:,.3f} ms",
    "p99 ITL error": "{:.2%}",
    "CPU per event": "{:,.1f} µs",
    "× floor": "{:.2f}",
    "× vllm-rs": "{:.2f}",
    "memory": "{:,.0f} MB",
}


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


@dataclass
class Round:
    figures: dict[str, float]  # by the keys of FORMS; some clients lack some
    verdict: str


def measure(bench: Bench, client: Client, pace: Pace) -> Round:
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
        return Round({}, why)
    figures, verdict = {"memory": used.memory_mb}, ""
    if client.read:
        said = client.read(folder)
        figures["TTFT error, median"] = said.ttft_median_ms - statistics.median(truth)
        figures["mean, with connecting"] = said.ttft_mean_ms - statistics.mean(truth)
        if said.itl_p99_ms and pace.tokens > 1:
            figures["p99 ITL error"] = said.itl_p99_ms / (true_p99_ms or pace.itl_ms) - 1
        verdict = {True: "VALID", False: "INVALID", None: ""}[said.valid]
        if said.ok != pace.requests:
            verdict += f" {said.ok:,} of {pace.requests:,} succeeded"
    if not client.burns_cpu:
        figures["CPU per event"] = max(used.cpu_s - start_up_s, 0) * 1e6 / (pace.requests * pace.tokens)
    return Round(figures, verdict)


def add_ratios(by_client: dict[str, Round]) -> None:
    """Within one round, since the machine's speed drifts from one to the next."""
    cpu_us = {name: result.figures.get("CPU per event") for name, result in by_client.items()}
    for name, other in itertools.product(by_client, ("floor", "vllm-rs")):
        if (own := cpu_us[name]) and (theirs := cpu_us.get(other)):
            by_client[name].figures[f"× {other}"] = own / theirs


def summarize(rounds: list[Round]) -> list[str]:
    """Each figure's median, with the range of the ratios, and the verdict of every round."""
    cells = []
    for figure, form in FORMS.items():
        values = [result.figures[figure] for result in rounds if figure in result.figures]
        cells.append(form.format(statistics.median(values)) if values else "")
        if figure.startswith("×") and len(set(values)) > 1:
            cells[-1] += f" ({min(values):.2f} to {max(values):.2f})"
    verdicts = Counter(result.verdict for result in rounds if result.verdict)
    return [
        *cells,
        ", ".join(f"{verdict} in {count} of {len(rounds)}" for verdict, count in verdicts.items()),
    ]


def compare(bench: Bench, clients: list[Client], pace: Pace, rounds: int) -> None:
    """The clients take turns."""
    clients = [client for client in clients if client.speaks_tls or pace.way == "plain"]
    results = [{client.name: measure(bench, client, pace) for client in clients} for _ in range(rounds)]
    for by_client in results:
        add_ratios(by_client)
    rows = [
        [client.name, *summarize([by_client[client.name] for by_client in results])] for client in clients
    ]
    print_table(pace.title, ["client", *FORMS, "verdict"], rows)
