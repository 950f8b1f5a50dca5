#!/usr/bin/env python3
"""Usage: benchmarks/fleet.py vllm|llama FOLDER [BENCHLUA]

Lets `plan` tune two flags of a real server, and then tries its answer: the planned replicas, behind one
`target.url` list, get the demand. Exits 1 if they miss the SLO.
"""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests/e2e"))
from servers import free_port, serving  # noqa: E402


@dataclass
class Case:
    command: str
    over: list[str]
    demand: float
    workload: list[str]
    plan_flags: list[str]
    check_for: str
    env: dict[str, str]


CASES = {
    # Steps are long, so that the machine's own speed matters little.
    "vllm": Case(
        "scripts/vllm-server --port {port} --max-num-seqs {seqs} --max-num-batched-tokens {tokens}",
        over=["seqs=8,2", "tokens=512,32"],
        demand=16,
        workload=["--input", "64", "--output", "4", "--slo", "ttft=1500ms,tpot=250ms"],
        plan_flags=["--precision", "10%"],
        check_for="60s",
        env={"TIMED_STEP_MS": "80", "TIMED_PROMPT_TOKEN_US": "500"},
    ),
    # One thread for each replica, and so one core.
    "llama": Case(
        "scripts/llama-server --port {port} --threads 1 --parallel {slots} --ubatch-size {ubatch}",
        over=["slots=4,1", "ubatch=64,1"],
        demand=7,
        workload=["--backend", "openai", "--input", "4", "--output", "2", "--slo", "ttft=1s"],
        plan_flags=["--precision", "15%", "--duration", "4s", "--max-length", "3"],
        check_for="20s",
        env={"MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    ),
}


def plan(case: Case, benchlua: str, folder: Path) -> dict:
    flags = [*case.workload, *case.plan_flags, *(f"--over={values}" for values in case.over)]
    command = [benchlua, "plan", "--serve", case.command, "--demand", str(case.demand), *flags]
    subprocess.run([*command, "--resume", folder], cwd=ROOT, env=os.environ | case.env, check=True)
    return json.loads((folder / "summary.json").read_text())["plans"][0]


def try_out(case: Case, benchlua: str, folder: Path, best: dict) -> int:
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(best["replicas"]) as pool:

        def start(port: int) -> str:
            program, *flags = shlex.split(case.command.format(port=port, **best["params"]))
            url, log = f"http://127.0.0.1:{port}", folder / f"replica-{port}.log"
            stack.enter_context(serving([ROOT / program, *flags], url + "/health", log, case.env))
            return url

        urls = list(pool.map(start, [free_port() for _ in range(best["replicas"])]))
        load = ["--rate", str(case.demand), "--duration", case.check_for, "--seed", "100"]
        limit = ["--threshold", "slo_attainment >= 99%"]
        command = [
            benchlua,
            "run",
            ",".join(urls),
            *case.workload,
            *load,
            *limit,
            "--out",
            str(folder / "fleet"),
        ]
        return subprocess.run(command, check=False).returncode


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in CASES:
        sys.exit(__doc__)
    case, folder = CASES[sys.argv[1]], Path(sys.argv[2]).resolve()
    benchlua = sys.argv[3] if len(sys.argv) > 3 else str(ROOT / "build/benchlua")
    sys.exit(try_out(case, benchlua, folder, plan(case, benchlua, folder / "plan")))


if __name__ == "__main__":
    main()
