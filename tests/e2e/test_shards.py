"""--workers and --shard: the same requests as one process, merged from the raw records."""

import json
import os
import signal
import statistics
import time
from pathlib import Path

import pytest
from harness import read_lines, read_records, read_summary, wait_until


@pytest.fixture
def load(scenario):
    def write(fields="rate = 100, requests = 30", more=""):
        return scenario(
            f"""return bl.scenario({{ target = {{ model = "stub" }}, load = {{ {fields} }}, scrape = false,
            dataset = function(ctx) return {{ prompt = ctx.index .. " " .. ctx:text(ctx.rng:int(3, 9)) }} end,
            {more} }})"""
        )

    return write


def shard_records(folder):
    return [record for shard in sorted(folder.glob("shard-*")) for record in read_records(shard)]


def measured_prompts(stub, count):
    """The probes all come before the load."""
    return sorted(seen.json["messages"][0]["content"] for seen in stub.requests[-count:])


def children_of(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def wait_for_records(folder, *shards):
    paths = [folder / f"shard-{index}/requests.jsonl" for index in shards]
    wait_until(lambda: all(path.exists() and path.read_text().count('"measure"') > 2 for path in paths))


def finish(*processes):
    outputs = [process.communicate(timeout=120) for process in processes]
    assert not any("Sanitizer" in err for _, err in outputs), outputs
    return [process.returncode for process in processes], *map("".join, zip(*outputs, strict=True))


def test_workers_send_what_one_process_would_and_merge_it(benchlua, load, server, tmp_path):
    path, alone, split = load(), server(), server()
    benchlua("run", path, "--url", alone.url, "--salt", "s", "--out", "one")
    result = benchlua("run", path, "--url", split.url, "--salt", "s", "--out", "three", "--workers", 3)
    assert (len(alone.requests), len(split.requests)) == (31, 33)
    assert measured_prompts(split, 30) == measured_prompts(alone, 30)

    records = sorted(shard_records(tmp_path / "three"), key=lambda record: record["index"])
    assert [r["due_s"] for r in records] == [r["due_s"] for r in read_records(tmp_path / "one")]
    summary = read_summary(tmp_path / "three")
    assert summary["complete"] and summary["requests"]["ok"] == 30 and "3 shards" in result.out
    median = statistics.median(record["ttft_ms"] for record in records)
    assert summary["metrics"]["ttft_ms"]["p50"] == pytest.approx(median, abs=0.001)
    assert sorted(os.listdir(tmp_path / "three")) == [
        "report.html",
        "run.json",
        *(f"shard-{index}" for index in range(3)),
        "summary.json",
    ]
    benchlua("report", "three")
    assert read_summary(tmp_path / "three") == summary


def test_a_concurrency_is_the_total_of_the_workers(benchlua, load, server, tmp_path):
    stub = server(lambda exchange: exchange.stream(first=0.3 if exchange.number > 1 else 0))
    benchlua("run", load("concurrency = 5, requests = 15"), "--url", stub.url, "--workers", 2, "--out", "out")
    summary = read_summary(tmp_path / "out")
    assert (summary["requests"]["ok"], summary["peak_concurrency"]) == (15, 5)


def test_thresholds_judge_the_whole_and_a_warning_comes_once(benchlua, load, server, tmp_path):
    path = load(more='thresholds = { "ttft.count >= 30" }, setup = function() bl.warn("mind") end')
    result = benchlua("run", path, "--url", server().url, "--workers", 2, "--out", "out")
    assert [entry["pass"] for entry in read_summary(tmp_path / "out")["thresholds"]] == [True]
    assert result.err.count("warning: mind") == 1


def test_a_killed_worker_is_named_and_its_records_count(spawn, load, server, tmp_path):
    stub, key = server(), "sk-not-for-any-file"
    flags = ("--url", stub.url, "--api-key", key, "--workers", 2, "--out", "out")
    parent = spawn("run", load("rate = 40, duration = 4"), *flags)
    wait_for_records(tmp_path / "out", 0, 1)
    first, second = children_of(parent)
    seen = [Path(f"/proc/{pid}/{name}") for pid in (first, second) for name in ("cmdline", "environ")]
    seen += [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not any(key.encode() in path.read_bytes() for path in seen)
    os.kill(second, signal.SIGKILL)

    codes, out, err = finish(parent)
    assert codes == [4] and "shard-1" in out and f"shard-1 (process {second}) was killed by signal 9" in err
    summary = read_summary(tmp_path / "out")
    assert not summary["complete"] and not summary["verdict"]["valid"]
    assert summary["requests"]["ok"] == len(shard_records(tmp_path / "out"))
    assert read_lines(tmp_path / "out/shard-0/events.jsonl")[-1]["complete"]
    assert {seen.headers["Authorization"] for seen in stub.requests} == {f"Bearer {key}"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_parent(spawn, benchlua, load, server, tmp_path, number):
    parent = spawn(
        "run", load("rate = 40, duration = 100"), "--url", server().url, "--workers", 2, "--out", "out"
    )
    wait_for_records(tmp_path / "out", 0, 1)
    parent.send_signal(number)
    codes, _, _ = finish(parent)
    if number == signal.SIGKILL:
        benchlua("report", "out", expect=(0, 4))
    assert codes == [130 if number == signal.SIGINT else -9]
    summary = read_summary(tmp_path / "out")
    assert summary["incomplete_reason"] == "interrupted" and summary["requests"]["ok"] >= 6


def test_an_error_in_one_worker_ends_them_all(benchlua, load, server, tmp_path):
    more = 'session = function(ctx) assert(ctx.index ~= 60, "sixty") ctx:send(ctx.item) end'
    path = load("rate = 20, duration = 100", more)
    result = benchlua(
        "run", path, "--url", server().url, "--workers", 2, "--out", "out", expect=2, timeout=60
    )
    assert result.err.count("sixty") == 1
    assert read_summary(tmp_path / "out")["incomplete_reason"] == "the scenario raised an error"


def test_a_failed_probe_is_told_once_and_leaves_nothing(benchlua, load, server, tmp_path):
    stub = server(lambda exchange: exchange.reply(500, {"error": {"message": "no GPU"}}))
    result = benchlua("run", load(), "--url", stub.url, "--workers", 3, "--out", "out", expect=3)
    assert result.err.count("no GPU") == 1 and not (tmp_path / "out").exists()


def test_a_concurrency_below_the_workers_is_refused(benchlua, load):
    result = benchlua("run", load("concurrency = 2, requests = 4"), "--mock", "--workers", 3, expect=2)
    assert "cannot be split over 3" in result.err


def by_flag(index):
    return ("--shard", f"{index}/2", "--out", "out"), {}, "out"


def with_workers(index):
    return ("--shard", f"{index}/2", "--workers", 2, "--out", "out"), {}, "out"


def by_slurm(index):
    names = {"SLURM_PROCID": index, "SLURM_STEP_NUM_TASKS": 2, "SLURM_JOB_ID": 71, "SLURM_STEP_ID": 3}
    return (), names, "results/slurm-71.3-scenario"


def by_kubernetes(index):
    return ("--out", "out"), {"JOB_COMPLETION_INDEX": index, "BENCHLUA_SHARDS": 2}, "out"


@pytest.mark.parametrize("way", [by_flag, with_workers, by_slurm, by_kubernetes])
def test_shards_agree_through_their_folder_and_one_merges(spawn, load, server, tmp_path, way):
    path, stub, shards = load(), server(), []
    for index in (1, 0):
        flags, variables, name = way(index)
        shards.append(spawn("run", path, "--url", stub.url, "--json", *flags, env=variables))
    codes, out, err = finish(*shards)
    assert codes == [0, 0], err
    folder = tmp_path / name
    assert json.loads(out) == read_summary(folder) and json.loads(out)["requests"]["ok"] == 30
    assert sorted(record["index"] for record in shard_records(folder)) == list(range(1, 31))
    runs = [json.loads(path.read_text()) for path in folder.glob("shard-*/run.json")]
    assert len(runs) == (4 if way is with_workers else 2) and len({run["salt"] for run in runs}) == 1
    assert [run["started_unix_s"] for run in runs] == pytest.approx(
        [runs[0]["started_unix_s"]] * len(runs), abs=0.1
    )
    assert not (folder / "rendezvous").exists()


def test_an_interactive_slurm_shell_runs_alone(benchlua, load, tmp_path):
    names = {"SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 4, "SLURM_JOB_ID": 1, "SLURM_PTY_PORT": 4000}
    leader, terminal = os.openpty()

    def take_terminal():
        os.login_tty(terminal)

    def run(out, *flags, **options):
        return benchlua(
            "run", load(), "--mock", "--out", out, *flags, env={**names, "SLURM_TASK_PID": 1}, **options
        )

    # Its output goes to the terminal too.
    run("alone", "--quiet", "--csv", "-", preexec_fn=take_terminal, pass_fds=[terminal])
    os.close(leader)
    os.close(terminal)
    assert len(read_records(tmp_path / "alone")) == 30
    said = run("nested", "--shard-timeout", "100ms", start_new_session=True, expect=3).err
    assert "Slurm's step has 4 tasks" in said.splitlines()[0]


def test_a_batch_script_is_not_taken_for_a_shard(benchlua, load, tmp_path):
    benchlua("run", load(), "--mock", "--out", "out", env={"SLURM_PROCID": 0, "SLURM_NTASKS": 4})
    assert len(read_records(tmp_path / "out")) == 30


@pytest.mark.parametrize("index", [0, 1])
def test_a_shard_that_never_comes_is_named(benchlua, load, server, tmp_path, index):
    stub = server()
    flags = ("--url", stub.url, "--shard", f"{index}/2", "--shard-timeout", "0.3s", "--out", "out")
    result = benchlua("run", load(), *flags, expect=3)
    assert f"shard-{1 - index} of 2 to come" in result.err and "--shard-timeout" in result.err
    assert len(stub.requests) == 1 and not (tmp_path / "out").exists()


def test_different_commands_are_refused_before_any_load(spawn, load, server):
    path, stub = load(), server()
    flags = ("--url", stub.url, "--out", "out")
    codes, _, err = finish(
        *(spawn("run", path, *flags, "--shard", f"{i}/2", "--rate", 5 + i) for i in (0, 1))
    )
    assert codes == [2, 2] and err.count("shard-1 has another scenario, load or parameter") == 2
    assert len(stub.requests) == 2


def test_two_processes_cannot_be_one_shard(spawn, benchlua, load, tmp_path):
    command = ("run", load(), "--mock", "--shard", "0/2", "--out", "out")
    spawn(*command)
    wait_until((tmp_path / "out/rendezvous/joined-0").exists)
    assert "already has a shard 0" in benchlua(*command, expect=2).err


def test_a_survivor_merges_without_a_killed_shard(spawn, load, server, tmp_path):
    path, stub = load("rate = 40, duration = 3"), server()
    flags = ("--url", stub.url, "--shard-timeout", "5s", "--out", "out")
    shards = [spawn("run", path, *flags, "--shard", f"{index}/2") for index in (0, 1)]
    wait_for_records(tmp_path / "out", 0, 1)
    shards[0].kill()
    codes, out, _ = finish(*shards)
    assert codes == [-9, 4] and "shard-0 stopped without an end mark" in out
    assert read_summary(tmp_path / "out")["requests"]["ok"] == len(shard_records(tmp_path / "out"))


def test_shards_without_a_shared_folder_are_merged_by_report(spawn, benchlua, load, server, tmp_path):
    path, stub = load(), server()
    flags = ("--url", stub.url, "--salt", "s", "--start-at", time.time() + 1)
    codes, out, _ = finish(*(spawn("run", path, *flags, "--shard", f"{i}/2", "--out", i) for i in (0, 1)))
    assert codes == [0, 0] and "shard 1 of 2 alone" in out
    assert "shard-1 of 2 left no results" in benchlua("report", "0", expect=4).out
    (tmp_path / "1/shard-1").rename(tmp_path / "0/shard-1")
    benchlua("report", "0")
    assert read_summary(tmp_path / "0")["requests"]["ok"] == 30


def test_a_late_shard_is_invalid_and_another_plan_is_not_merged(benchlua, load, tmp_path):
    flags = ("--mock", "--start-at", time.time() - 2, "--out", "out")
    assert "after the agreed time" in benchlua("run", load(), *flags, "--shard", "0/2", "--salt", "a").out
    result = benchlua("run", load(), *flags, "--shard", "1/2", "--salt", "b", expect=2)
    assert "different plan" in result.err and len(read_records(tmp_path / "out/shard-1")) == 15


def test_arrivals_follow_the_slots_where_these_do_not_divide(benchlua, load, tmp_path):
    benchlua("run", load("concurrency = 3, requests = 30"), "--mock", "--workers", 2, "--out", "out")
    assert [len(read_records(tmp_path / f"out/shard-{index}")) for index in (0, 1)] == [20, 10]
    assert sorted(record["index"] for record in shard_records(tmp_path / "out")) == list(range(1, 31))


def test_uneven_slots_that_cannot_be_dealt_for_are_refused(benchlua, load):
    stages = "concurrency = 3, stages = { { duration = 1 }, { requests = 9 } }"
    assert "must divide" in benchlua("run", load(stages), "--mock", "--workers", 2, expect=2).err


def test_a_lone_run_refuses_a_start_in_the_past(benchlua, load):
    assert "s ago" in benchlua("run", load(), "--mock", "--start-at", 5, expect=2).err
