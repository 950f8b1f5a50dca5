"""Peak memory under large requests, large replies and long runs; and what `report` costs."""

import contextlib
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rig.bench import Bench
from rig.clients import flags, read_json
from rig.referee import PROGRAMS, Referee
from rig.tables import print_table, progress

SCENARIO = Path(__file__).resolve().parent.parent / "memory.lua"
REPORTED_REQUESTS, SEED_REQUESTS = 1_000_000, 10_000


@dataclass
class Row:
    title: str
    load: str  # one of memory.lua's
    concurrency: int
    requests: int
    reply: str | None = None  # one of canned.py's; else the referee answers
    delay_s: float = 0
    environment: tuple[str, ...] = ()


ROWS = [
    Row("256 prompts of 128k tokens in flight, 5 s each", "prompts", 256, 512, "stream", 5),
    Row("The same through libcurl", "prompts", 256, 512, "stream", 5, ("BENCHLUA_LIBCURL=1",)),
    Row("The same with lengths that only the server knows", "unsized", 256, 512, "stream", 5),
    Row("The same as sessions", "session", 256, 512, "stream", 5),
    Row("32 requests with 5 MB images, 2 s each", "images", 32, 64, "stream", 2),
    Row("Embeddings of 8 x 4,096 floats, 64 at once", "vectors", 64, 3000, "vectors"),
    Row("Unstreamed replies of 128k tokens, 64 at once", "text", 64, 1000, "text"),
    Row("20,000 requests of 8 tokens, 64 at once", "short", 64, 20_000),
    Row("200,000 of them", "short", 64, 200_000),
]


@contextlib.contextmanager
def serving(bench: Bench, row: Row) -> Iterator[Referee]:
    if not row.reply:
        with bench.serving(0, 0) as referee:
            yield referee
        return
    program = [sys.executable, PROGRAMS / "canned.py", row.reply, row.delay_s]
    command = ["taskset", "-c", *map(str, [bench.server_core, *program])]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert server.stdout
            yield Referee(int(server.stdout.readline()))
        finally:
            server.terminate()


def run(bench: Bench, program: Path, row: Row) -> tuple[Path, str]:
    """Returns the run's folder, and its cell of the table."""
    progress(f"{row.title}: {program}")
    with serving(bench, row) as server:
        sizes = flags(param=f"load={row.load}", concurrency=row.concurrency, requests=row.requests)
        places = flags(url=server.url, out="run")
        folder, used = bench.run(
            ["env", *row.environment, program, "run", SCENARIO, *sizes, *places, "--quiet"]
        )
    if not (folder / "run/summary.json").exists():
        return folder, "failed"
    summary = read_json(folder / "run/summary.json")
    ok = summary["requests"]["ok"]
    cell = f"{max(used.memory_mb, summary['client']['rss_mb']):.0f} MB, {used.cpu_s:.1f} s"
    return folder, cell if ok == row.requests else f"{cell}; ends after {ok:,}"


def programs(bench: Bench) -> dict[str, Path]:
    return {"benchlua": bench.benchlua} | ({"Earlier release": bench.earlier} if bench.earlier else {})


def peaks(bench: Bench) -> None:
    named = programs(bench)
    rows = [[row.title, *(run(bench, program, row)[1] for program in named.values())] for row in ROWS]
    print_table("Peak memory, and CPU", ["Load", *named], rows)


def repeat_records(folder: Path, times: int) -> None:
    """Makes a run that many times as long, which is quicker than sending so much."""
    path, duration_s = folder / "requests.jsonl", read_json(folder / "summary.json")["duration_s"]
    measured = "".join(line for line in path.read_text().splitlines(True) if '"phase":"measure"' in line)
    parts = re.split(r'("(?:due_s|sent_s|end_s|index|session)":)([-\d.e]+)', measured)
    fields = [(before + name, float(value)) for before, name, value in zip(*[iter(parts)] * 3, strict=False)]
    with path.open("a") as file:
        for turn in range(1, times):
            for text, value in fields:
                is_time = text.endswith('_s":')
                file.write(
                    f"{text}{value + turn * duration_s:.6f}"
                    if is_time
                    else f"{text}{int(value) + turn * SEED_REQUESTS}"
                )
            file.write(parts[-1])


def report(bench: Bench) -> None:
    folder, _ = run(bench, bench.benchlua, Row("Records to report on", "short", 64, SEED_REQUESTS))
    repeat_records(folder / "run", REPORTED_REQUESTS // SEED_REQUESTS)
    rows = []
    for name, program in programs(bench).items():
        _, used = bench.run([program, "report", folder / "run"])
        if read_json(folder / "run/summary.json")["requests"]["ok"] != REPORTED_REQUESTS:
            raise SystemExit(f"{program} did not read every record")
        rows.append([name, f"{used.cpu_s:.1f} s", f"{used.memory_mb:.0f} MB"])
    shutil.rmtree(folder)
    print_table("`report` on a million requests of 8 tokens", ["", "CPU", "Memory"], rows)
