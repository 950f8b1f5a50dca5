#!/usr/bin/env python3
"""Usage: benchmarks/replay.py scale [--format NAME] [--sessions N] [--gigabytes X] [--seconds N]
       benchmarks/replay.py peer AIPERF TRACES --url URL --model NAME --tokenizer PATH

`scale` writes a large recording (rig/recordings.py) and keeps its sessions alive against the mock, with the client on one core.
`peer` has AIPerf and benchlua replay the same folder of WEKA traces on one server, and compares what they sent
and what it cost them. docs/replay.md has the results.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import recordings

BINARY = os.environ.get("BENCHLUA", str(Path(__file__).resolve().parents[1] / "build" / "benchlua"))
POLL_S = 0.25
PEER_THINK_S = 0.1


@dataclass
class Cost:
    cpu_s: float
    peak_mb: float
    started_unix_s: float


def session_usage(session: int) -> dict[int, tuple[float, float]]:
    """CPU seconds and megabytes of each process in a session. Pages that processes share are split among them."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            stat = (folder / "stat").read_text().rpartition(")")[2].split()
            if int(stat[3]) == session:
                kilobytes = (folder / "smaps_rollup").read_text().split("Pss:")[1].split()[0]
                cpu_s = (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
                found[int(folder.name)] = (cpu_s, int(kilobytes) / 1024)
        except (OSError, IndexError):
            continue  # it has just ended
    return found


def measure(command: list[Any], log: Path, prepare: Callable[[], None] | None = None) -> Cost:
    """Runs a client, and adds up all its processes."""
    started, cpu, peak_mb = time.time(), {}, 0.0
    with log.open("w") as out:
        client = subprocess.Popen(
            list(map(str, command)),
            stdout=out,
            stderr=out,
            start_new_session=True,
            preexec_fn=prepare,  # noqa: PLW1509
        )
        while not (ended := os.wait4(client.pid, os.WNOHANG))[0]:
            usage = session_usage(client.pid)
            cpu.update({pid: cpu_s for pid, (cpu_s, _) in usage.items()})
            peak_mb = max(peak_mb, sum(megabytes for _, megabytes in usage.values()))
            time.sleep(POLL_S)
    if ended[1] != 0:
        raise SystemExit(f"{command[0]} failed:\n{log.read_text()[-3000:]}")
    own: resource.struct_rusage = ended[2]
    return Cost(
        max(sum(cpu.values()), own.ru_utime + own.ru_stime), max(peak_mb, own.ru_maxrss / 1024), started
    )


def scale(arguments: argparse.Namespace, folder: Path) -> None:
    trace, out = folder / "trace.jsonl", folder / "run"
    sessions, rows = recordings.write(trace, arguments.format, arguments.gigabytes)
    cores = sorted(os.sched_getaffinity(0))
    flags = ["--ttft", "50ms", "--itl", "10ms", "--cache-blocks", "0", "--max-context", "200000"]
    with subprocess.Popen([BINARY, "mock", "--port", "0", *flags], stdout=subprocess.PIPE, text=True) as mock:
        try:
            os.sched_setaffinity(mock.pid, cores[-1:])
            assert mock.stdout
            url = mock.stdout.readline().split()[2]
            command = [BINARY, "replay", trace, "--url", url, "--out", out]
            command += ["--concurrency", arguments.sessions, "--duration", arguments.seconds]
            cost = measure(command, folder / "log", lambda: os.sched_setaffinity(0, cores[:1]))
        finally:
            mock.terminate()
    summary, run = (json.loads((out / name).read_text()) for name in ("summary.json", "run.json"))
    lag = summary["client"]["lag_ms"]
    print(f"trace: {trace.stat().st_size / 1e9:.2f} GB, {sessions:,} sessions in {rows:,} rows")
    print(f"first send after {run['started_unix_s'] - cost.started_unix_s:.1f} s")
    print(f"{summary['sessions']['started']} sessions, {summary['requests']['ok']} calls ok", end=", ")
    print(
        f"{summary['requests']['failed']} failed, {summary['metrics']['input_tokens']['mean']:,.0f} tokens each"
    )
    print(f"send lag p99 {lag['p99']:.1f} ms, max {lag['max']:.1f} ms; valid: {summary['verdict']['valid']}")
    print(f"CPU {cost.cpu_s:.1f} s, peak memory {cost.peak_mb:.0f} MB")


@dataclass
class Sent:
    """A request as a client reports it, with the server's counts."""

    trace: str
    name: str
    input: int
    output: int
    start_s: float
    end_s: float
    parents: list[str]


def lines_of(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def sent_by_aiperf(folder: Path) -> list[Sent]:
    sent = []
    for line in lines_of(folder / "profile_export.jsonl"):
        about, counts = line["metadata"], line["metrics"]
        given, made = (counts[f"{side}_sequence_length"]["value"] for side in ("input", "output"))
        start_s, end_s = (about[f"request_{edge}_ns"] / 1e9 for edge in ("start", "end"))
        name = f"{about['conversation_id']} turn {about['turn_index']}"
        sent.append(Sent(about["conversation_id"].split("::")[0], name, given, made, start_s, end_s, []))
    return sent


def sent_by_benchlua(folder: Path, traces: list[str]) -> list[Sent]:
    return [
        Sent(
            traces[r["index"] - 1],
            r["node"],
            r["input_tokens"],
            r["output_tokens"],
            r["sent_s"],
            r["end_s"],
            r["parents"],
        )
        for r in lines_of(folder / "requests.jsonl")
        if r["phase"] == "measure"
    ]


def compare(ours: list[Sent], theirs: list[Sent]) -> None:
    """Pairs the requests by trace and lengths, and lists all that differs."""
    twins, left, errors = {}, list(theirs), []
    for own in ours:
        alike = [other for other in left if (other.trace, other.output) == (own.trace, own.output)]
        if not alike:
            print(f"only benchlua sent {own.trace} {own.name}")
            continue
        distances = [abs(other.input - own.input) for other in alike]
        twin = twins[own.trace, own.name] = alike[distances.index(min(distances))]
        left.remove(twin)
        errors.append(twin.input / own.input - 1)
        if abs(errors[-1]) > 0.01:
            print(f"{own.trace} {own.name}: {own.input} input tokens, and {twin.input} from AIPerf")
    for other in left:
        print(f"only AIPerf sent {other.name}")
    edges = [(own, parent) for own in ours for parent in own.parents]
    early = 0
    for own, parent in edges:
        after, before = twins.get((own.trace, own.name)), twins.get((own.trace, parent))
        if after and before and after.start_s < before.end_s:
            early += 1
            print(f"{own.trace}: AIPerf sent {own.name} before the end of {parent}")
    print(
        f"{len(twins)} of {len(ours)} requests paired; AIPerf kept {len(edges) - early} of {len(edges)} dependencies"
    )
    print(
        f"AIPerf's input lengths differ by {min(errors):+.2%} to {max(errors):+.2%}; output lengths are equal"
    )


def peer(arguments: argparse.Namespace, folder: Path) -> None:
    traces = [json.loads(path.read_text())["id"] for path in sorted(arguments.traces.glob("*.json"))]
    common = ["--url", arguments.url, "--model", arguments.model, "--tokenizer", arguments.tokenizer]
    common += ["--concurrency", len(traces)]
    aiperf = [
        arguments.aiperf,
        "profile",
        *common,
        "--input-file",
        arguments.traces,
        "--artifact-dir",
        folder / "aiperf",
    ]
    aiperf += ["--custom-dataset-type", "weka_trace", "--num-sessions", len(traces), "--no-fixed-schedule"]
    aiperf += ["--inter-turn-delay-cap-seconds", PEER_THINK_S, "--endpoint-type", "chat", "--streaming"]
    aiperf += ["--extra-inputs", "ignore_eos:true", "--use-server-token-count", "--ui-type", "none"]
    aiperf += ["--no-gpu-telemetry", "--no-server-metrics"]
    benchlua = [BINARY, "replay", arguments.traces, *common, "--max-think", PEER_THINK_S, "--no-scrape"]
    ours = measure([*benchlua, "--out", folder / "run"], folder / "log")
    theirs = measure(aiperf, folder / "log")
    compare(sent_by_benchlua(folder / "run", traces), sent_by_aiperf(folder / "aiperf"))
    for name, cost in (("benchlua", ours), ("AIPerf", theirs)):
        print(f"{name}: CPU {cost.cpu_s:.2f} s, peak memory {cost.peak_mb:.0f} MB")
    print(f"benchlua took {ours.cpu_s / theirs.cpu_s:.1%} of AIPerf's CPU")


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    commands = parser.add_subparsers(required=True)
    large = commands.add_parser("scale")
    large.add_argument("--format", choices=recordings.FORMATS, default="weka")
    large.add_argument("--sessions", type=int, default=1000)
    large.add_argument("--gigabytes", type=float, default=2.2)
    large.add_argument("--seconds", type=int, default=40)
    large.set_defaults(run=scale)
    both = commands.add_parser("peer")
    both.add_argument("aiperf", help="the path of AIPerf's program")
    both.add_argument("traces", type=Path)
    for flag in ("--url", "--model", "--tokenizer"):
        both.add_argument(flag, required=True)
    both.set_defaults(run=peer)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="benchlua-replay-") as folder:
        arguments.run(arguments, Path(folder))


if __name__ == "__main__":
    main()
