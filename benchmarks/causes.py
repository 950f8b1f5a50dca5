#!/usr/bin/env python3
"""Plants causes of slowness on vLLM, one at a time, and counts how often benchlua names them.

`all` starts the servers, records runs under random loads and scores them. The other commands take one of
those steps, so that stored runs can be scored again. docs/explain.md has the method and the figures.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from typing import Any

from rig import planted
from rig.planted import COSTS, PLANTERS, SERVERS, Route
from rig.relay import relay
from rig.tables import print_table, progress

ROOT = Path(__file__).resolve().parent.parent
BINARY = os.environ.get("BENCHLUA", str(ROOT / "build/benchlua"))
START_LIMIT_S = 900
IN_USE = {name: threading.Lock() for name in SERVERS}


def metrics_of(port: int) -> str:
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=30) as answer:
        return answer.read().decode()


def preemptions_on(port: int) -> int:
    return round(sum(map(float, re.findall(r"^vllm:num_preemptions_total\S* (\S+)", metrics_of(port), re.M))))


@contextlib.contextmanager
def serving(ports: dict[str, int], folder: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        processes = {}
        for name, server in SERVERS.items():
            settings = {
                "TIMED_STEP_MS": COSTS["step_ms"] * server.slowdown,
                "TIMED_STREAM_US": COSTS["step_ms_per_stream"] * 1e3,
                "TIMED_PROMPT_TOKEN_US": COSTS["prefill_ms_per_token"] * 1e3,
                "TIMED_KV_TOKENS": server.kv_tokens,
                "TIMED_STEP_LOG": (folder / f"{name}.steps").resolve(),
            }
            flags = f"--port {ports[name]} --enable-per-request-metrics {server.flags}".split()
            process = subprocess.Popen(
                [ROOT / "scripts/vllm-server", *flags],
                env=os.environ | {key: str(value) for key, value in settings.items()},
                stdout=stack.enter_context((folder / f"{name}.log").open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            processes[name] = stack.enter_context(process)
            stack.callback(process.terminate)
        deadline = time.monotonic() + START_LIMIT_S
        for name, process in processes.items():
            while process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(OSError):
                    metrics_of(ports[name])
                    break
                time.sleep(2)
            else:
                raise SystemExit(f"The server {name} did not start: see {folder / name}.log")
        progress("The servers are ready.")
        yield


def run(out: Path, workloads: dict[str, str], route: Route, ports: dict[str, int], seed: int) -> None:
    """Has its servers to itself, and notes their steps and their count of preemptions beside the results."""
    with contextlib.ExitStack() as stack:
        for name in sorted(route.servers):
            stack.enter_context(IN_USE[name])
        direct = [ports[name] for name in route.servers]
        used = direct if route.relay is None else [stack.enter_context(relay(direct, **route.relay))]
        urls = ", ".join(f'"http://127.0.0.1:{port}"' for port in used)
        loads = ", ".join(f"{name} = {load}" for name, load in workloads.items())
        target = f'{{ url = {f"{{ {urls} }}" if len(used) > 1 else urls}, backend = "vllm" }}'
        scenario = out.with_suffix(".lua")
        scenario.write_text(
            f'local bl = require("benchlua")\nreturn bl.scenario({{ target = {target}, workloads = {{ {loads} }} }})\n'
        )
        step_log = out.parent / f"{route.servers[0]}.steps"
        before, logged = preemptions_on(direct[0]), step_log.stat().st_size
        command = [BINARY, "run", str(scenario), "--seed", str(seed), "--out", str(out), "--quiet"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{out.name}: {done.stderr}")
        (out / "steps").write_bytes(step_log.read_bytes()[logged:])
        (out / "preemptions").write_text(str(preemptions_on(direct[0]) - before))


def record(args: argparse.Namespace, ports: dict[str, int]) -> None:
    rng, jobs = Random(args.seed), []
    planters = [(plant, i) for plant in PLANTERS for i in range(args.each)]
    for plant, i in planters + [(planted.healthy, i) for i in range(args.healthy)]:
        case, out, seed = plant(rng), args.folder / f"{plant.__name__}-{i}", rng.randrange(10**6)
        jobs.append((out, case.workloads, case.route, ports, seed))
        if case.mended and i == 0:
            workloads = case.mended_workloads or case.workloads
            jobs.append((args.folder / f"mended-{out.name}", workloads, case.mended, ports, seed))
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: run(*job), jobs))


def explain(folder: Path, told: bool) -> Any:
    """Unless `told`, the server's timings and scraped metrics are taken out of a copy first."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(folder, Path(scratch) / "run"))
        if not told:
            for name, pattern in [
                ("requests", r',"server_ms":\{.*?\}'),
                ("events", r'.*"type":"server".*\n'),
            ]:
                path = copy / f"{name}.jsonl"
                path.write_text(re.sub(pattern, "", path.read_text()))
        return json.loads(subprocess.check_output([BINARY, "explain", copy, "--json"]))


def first_cause(summary: Any) -> str:
    return summary["why"][0]["cause"] if summary["why"] else "healthy"


def figure_in(summary: Any, figure: str) -> float:
    ((name, workload, statistic),) = re.findall(r"^(\w+)(?:\{workload=(\w+)\})?\.(\w+)$", figure)
    group = summary["by_tag"]["workload"][workload] if workload else summary
    return group["metrics"][f"{name}_ms"][statistic]


def true_costs(folder: Path) -> dict[str, float]:
    """The worker's costs, plus the time that vLLM spent between its steps, by the worker's own clock."""
    steps = [[float(word) for word in line.split()] for line in (folder / "steps").read_text().splitlines()]
    lengths = defaultdict(list)
    for (start, streams, decodes_only), (end, _, next_decodes_only) in itertools.pairwise(steps):
        if streams and decodes_only and next_decodes_only:
            lengths[streams].append(1e3 * (end - start))
    medians = {streams: statistics.median(found) for streams, found in lengths.items() if len(found) >= 4}
    sizes = [streams for streams in medians for _ in lengths[streams]]
    if not sizes:
        return COSTS
    stream_ms = COSTS["step_ms_per_stream"]
    if len(medians) >= 3:
        stream_ms = statistics.linear_regression(sizes, [medians[streams] for streams in sizes]).slope
    step_ms = statistics.mean(medians[streams] - stream_ms * streams for streams in sizes)
    return COSTS | {"step_ms": step_ms, "step_ms_per_stream": stream_ms}


def score_costs(summaries: dict[str, Any], folder: Path) -> None:
    rows = []
    truths = {name: true_costs(folder / name) for name in summaries if "replica" not in name}
    for cost in COSTS:
        pairs = [(summaries[name]["engine"][cost], truth[cost]) for name, truth in truths.items()]
        pairs = [(fitted, true) for fitted, true in pairs if fitted is not None]
        if not pairs:
            rows.append([cost, "", "never shown", "", ""])
            continue
        errors = [abs(fitted / true - 1) for fitted, true in pairs]
        span = f"{min(true for _, true in pairs):.3g} to {max(true for _, true in pairs):.3g}"
        within = f"{sum(error <= 0.1 for error in errors)} of {len(errors)}"
        rows.append([cost, span, within, f"{statistics.median(errors):.1%}", f"{max(errors):.1%}"])
    print_table(
        "Fitted costs, from the records alone", ["Cost", "True", "Within 10%", "Median error", "Worst"], rows
    )
    counts = [
        [name, str(summary["engine"]["preemptions"] or 0), (folder / name / "preemptions").read_text()]
        for name, summary in summaries.items()
    ]
    print_table(
        "Preemptions", ["Run", "From the records", "vLLM"], [row for row in counts if row[1:] != ["0", "0"]]
    )


def score(folder: Path) -> None:
    names = sorted(
        path.parent.name for path in folder.glob("*/preemptions") if "mended" not in path.parent.name
    )
    told, alone = ({name: explain(folder / name, told) for name in names} for told in (True, False))
    rows, advice = [], []
    for cause in [*(plant.__name__ for plant in PLANTERS), "healthy"]:
        runs, row = [name for name in names if name.startswith(cause)], [cause]
        for summaries in (told, alone):
            wrong = [
                f"{name}: {first_cause(summaries[name])}"
                for name in runs
                if first_cause(summaries[name]) != cause
            ]
            row.append(
                f"{len(runs) - len(wrong)} of {len(runs)}" + (f" ({', '.join(wrong)})" if wrong else "")
            )
        rows.append(row)
        mended, before = folder / f"mended-{cause}-0", told[f"{cause}-0"]
        if mended.exists() and first_cause(before) == cause:
            figure, after = before["why"][0]["figure"], explain(mended, True)
            advice.append(
                [cause, figure, *(f"{figure_in(summary, figure):.0f} ms" for summary in (before, after))]
            )
    print_table(
        "The first cause is right", ["Planted", "With what the server tells", "From the records alone"], rows
    )
    score_costs(alone, folder)
    print_table("Following the advice", ["Cause", "Figure", "Before", "After"], advice)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["all", "serve", "record", "score"])
    parser.add_argument("folder", type=Path, help="where the runs and the servers' logs go")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--each", type=int, default=5, help="runs for each cause")
    parser.add_argument("--healthy", type=int, default=20, help="runs with nothing planted")
    parser.add_argument("--port", type=int, default=18300, help="the first of the servers' ports")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    ports = {name: args.port + i for i, name in enumerate(SERVERS)}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with serving(ports, args.folder) if args.step in ("all", "serve") else contextlib.nullcontext():
        if args.step == "serve":
            signal.pause()
        if args.step != "score":
            record(args, ports)
    if args.step != "record":
        score(args.folder)


if __name__ == "__main__":
    main()
