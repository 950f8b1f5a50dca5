"""Runs `vllm ARGUMENTS` for each line of standard input, in a fork, so that its imports are paid for once.

A line is {"argv": [...], "cwd": FOLDER}. The output goes to vllm.log in that folder, and the exit code is
printed. It needs the Python of vLLM's environment.
"""

import json
import os
import sys
import traceback


def run(argv: list[str], cwd: str) -> int:
    from vllm.entrypoints.cli.main import main

    os.chdir(cwd)
    log = os.open("vllm.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(log, 1)
    os.dup2(log, 2)
    sys.argv = ["vllm", *argv]
    try:
        main()
    except SystemExit as stop:
        return int(bool(stop.code))
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
    return 0


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # vLLM logs to standard output
    import vllm.benchmarks.serve
    import vllm.entrypoints.cli.benchmark.main  # noqa: F401

    sys.stdout.flush()
    for line in sys.stdin:
        child = os.fork()
        if child == 0:
            os._exit(run(**json.loads(line)))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)


if __name__ == "__main__":
    serve()
