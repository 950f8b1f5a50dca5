"""The servers of benchmarks/causes.py, and the random loads that bring out each one's fault."""

from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

COSTS = {"step_ms": 25, "step_ms_per_stream": 0.4, "prefill_ms_per_token": 0.1}
MAX_SEQUENCES = 6
SECONDS = 6


@dataclass
class Server:
    flags: str = ""
    kv_tokens: int = 100000
    slowdown: float = 1


SERVERS = {
    "plain": Server("--max-num-batched-tokens 8192"),
    "second": Server("--max-num-batched-tokens 2048"),
    "small-chunks": Server("--max-num-batched-tokens 256"),
    "capped": Server(f"--max-num-seqs {MAX_SEQUENCES}"),
    "small-kv": Server("--max-model-len 1024", kv_tokens=2400),
    "no-cache": Server("--no-enable-prefix-caching"),
    "slow": Server(slowdown=2.5),
}


@dataclass
class Route:
    """Where a load goes: to one server, or through a relay."""

    servers: list[str]
    relay: dict[str, int] | None = None


@dataclass
class Case:
    workloads: dict[str, str]
    route: Route
    # The same load after following the advice. The advice for some causes changes the load instead.
    mended: Route | None = None
    mended_workloads: dict[str, str] = field(default_factory=dict)


def workload(load: str, prompt: int, reply: int, dataset: str = "random", more: str = "") -> str:
    """Lengths vary by a third either way."""
    sizes = [f"{{ min = {size * 2 // 3}, max = {size * 4 // 3} }}" for size in (prompt, reply)]
    options = f"input_tokens = {sizes[0]}, output_tokens = {sizes[1]}, {more}"
    return (
        f"{{ dataset = bl.datasets.{dataset}({{ {options} }}), load = {{ {load}, duration = {SECONDS} }} }}"
    )


def either(rng: Random, streams: int, reply: int) -> str:
    """A closed or an open loop that keeps about this many requests in flight."""
    rate = streams / (reply * (COSTS["step_ms"] + 5) / 1e3)
    return rng.choice([f"concurrency = {streams}", f"rate = {rate:.2f}"])


def chat(rng: Random, low: int, high: int) -> dict[str, str]:
    reply = rng.randint(24, 56)
    return {"chat": workload(either(rng, rng.randint(low, high), reply), rng.randint(48, 320), reply)}


def healthy(rng: Random) -> Case:
    name = rng.choice(["second", "small-chunks", "no-cache", "capped", "small-kv"])
    return Case(chat(rng, 1, 2 if name in ("capped", "small-kv") else 10), Route([name]))


def queue(rng: Random) -> Case:
    return Case(chat(rng, 10, 16), Route(["capped"]), Route(["second"]))


def interference(rng: Random) -> Case:
    documents = workload(
        f"rate = {rng.uniform(0.5, 0.9):.2f}, arrivals = bl.arrivals.constant()", rng.randint(3000, 6000), 6
    )
    return Case(
        chat(rng, 3, 8) | {"documents": documents},
        Route([rng.choice(["plain", "second"])]),
        Route(["small-chunks"]),
    )


def prefill(rng: Random) -> Case:
    documents = workload("concurrency = 1", rng.randint(3000, 6000), 8)
    return Case({"documents": documents}, Route(["small-chunks"]), Route(["plain"]))


def preemption(rng: Random) -> Case:
    load = workload(f"concurrency = {rng.randint(14, 20)}", rng.randint(80, 160), rng.randint(90, 130))
    return Case({"chat": load}, Route(["small-kv"]), Route(["no-cache"]))


def batch(rng: Random) -> Case:
    streams, prompt, reply = rng.randint(56, 72), rng.randint(16, 32), rng.randint(50, 70)
    loads = [{"chat": workload(f"concurrency = {count}", prompt, reply)} for count in (streams, streams // 4)]
    return Case(loads[0], Route(["no-cache"]), Route(["no-cache"]), loads[1])


def cache_miss(rng: Random) -> Case:
    reply, sharing = (
        rng.randint(12, 24),
        f"share = {rng.uniform(0.75, 0.95):.2f}, groups = {rng.randint(1, 3)}",
    )
    load = workload(either(rng, rng.randint(2, 3), reply), rng.randint(1000, 2000), reply, "prefix", sharing)
    return Case({"chat": load}, Route(["no-cache"]), Route(["second"]))


def replica(rng: Random) -> Case:
    # The replicas are listed in the scenario, or hidden behind a relay.
    balancer: dict[str, int] | None = rng.choice([None, {}])
    return Case(chat(rng, 5, 10), Route(["plain", "slow"], balancer), Route(["plain"]))


def buffering(rng: Random) -> Case:
    name = rng.choice(["plain", "small-chunks", "capped"])
    return Case(chat(rng, 1, 3), Route([name], {"block_bytes": rng.choice([4096, 8192])}), Route([name]))


def network(rng: Random) -> Case:
    name = rng.choice(["plain", "small-chunks", "small-kv"])
    return Case(chat(rng, 1, 3), Route([name], {"delay_ms": rng.randint(30, 120)}), Route([name]))


PLANTERS: list[Callable[[Random], Case]] = [
    queue, interference, prefill, preemption, batch, cache_miss, replica, buffering, network,
]  # fmt: skip
