#!/usr/bin/env python3
"""Measures benchlua, the floor and any peers against one independent server, on loopback.

The client gets one core and the server another, so run it on a quiet machine with at least two.
It prints Markdown tables.
"""

import argparse
import os
import resource
import tempfile
from dataclasses import replace
from pathlib import Path

from rig import clients, memory, pacing, referee, streams, tls, verdicts
from rig.bench import Bench

ROOT = Path(__file__).resolve().parent.parent
ALONE = {
    "rates": pacing.rates,
    "growth": pacing.growth,
    "start": pacing.start,
    "memory": memory.peaks,
    "report": memory.report,
    "false-alarms": verdicts.ordinary,
    "provoked": verdicts.provoked,
}


def path(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"there is no {text}")
    return Path(text).absolute()


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*streams.PACES, *ALONE]
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(parts)}")
    parser.add_argument("--benchlua", type=path, default=str(ROOT / "build/benchlua"))
    parser.add_argument("--earlier", type=path, help="another benchlua, to run the memory rows beside")
    parser.add_argument("--vllm-rs", type=path, help="the `vllm-rs` program in vLLM's wheel")
    parser.add_argument("--vllm", type=path, help="the `vllm` program")
    parser.add_argument("--aiperf", type=path, help="the `aiperf` program")
    parser.add_argument("--guidellm", type=path, help="the `guidellm` program")
    parser.add_argument(
        "--peer",
        type=path,
        action="append",
        default=[],
        help="a program with the flags of `vllm bench serve`",
    )
    parser.add_argument("--tokenizer", type=path, help="a model's folder, which the peers need")
    parser.add_argument("--referee", type=path, help="in place of programs/referee.c")
    parser.add_argument("--floor", type=path, help="in place of programs/floor.c")
    parser.add_argument("--limit", type=float, default=300, help="seconds that one run may take")
    parser.add_argument(
        "--rounds", type=int, default=1, help="runs of each client, of which the median counts"
    )
    parser.add_argument(
        "--variants", action="store_true", help="also benchlua with a stalling script, and on libcurl"
    )
    args = parser.parse_args()
    if set(args.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    if (args.vllm_rs or args.vllm or args.aiperf or args.guidellm or args.peer) and not args.tokenizer:
        parser.error("the peers need --tokenizer")
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("client and server need a core each")
    args.parts = args.parts or parts
    return args


def list_clients(args: argparse.Namespace, bench: Bench) -> list[clients.Client]:
    variants = [
        replace(
            clients.benchlua(bench.benchlua, "benchlua, Lua stalling", "-p", "stall=0.2"), burns_cpu=True
        ),
        clients.benchlua(bench.benchlua, "benchlua on libcurl", prefix=("env", "BENCHLUA_LIBCURL=1")),
    ]
    return [
        clients.floor(bench.floor, referee.build("tls_floor", bench.scratch, "-lssl", "-lcrypto")),
        clients.benchlua(bench.benchlua),
        *(variants if args.variants else []),
        *([clients.like_vllm("vllm-rs", args.vllm_rs, "bench", "serve")] if args.vllm_rs else []),
        *(clients.like_vllm(str(peer), peer) for peer in dict.fromkeys(args.peer)),
        *([clients.like_vllm("vllm bench serve", args.vllm, "bench", "serve")] if args.vllm else []),
        *([clients.aiperf(args.aiperf)] if args.aiperf else []),
        *([clients.guidellm(args.guidellm)] if args.guidellm else []),
    ]


def main() -> None:
    args = read_arguments()
    client_core, server_core = sorted(os.sched_getaffinity(0))[:2]
    # The floor and some peers do not raise this themselves.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        server = args.referee or referee.build("referee", scratch, "-lssl", "-lcrypto")
        floor = args.floor or referee.build("floor", scratch)
        bench = Bench(
            args.benchlua,
            server,
            floor,
            scratch,
            client_core,
            server_core,
            args.limit,
            args.tokenizer,
            tls.make_certificate(scratch),
            args.earlier,
        )
        os.sched_setaffinity(0, os.sched_getaffinity(0) - {client_core})
        compared = list_clients(args, bench)
        for part in args.parts:
            if part in ALONE:
                ALONE[part](bench)
            else:
                streams.compare(bench, compared, streams.PACES[part], args.rounds)


if __name__ == "__main__":
    main()
