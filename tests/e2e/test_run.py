"""A run from the command line to its folder."""

import os
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import BINARY, ROOT, read_lines, read_records, read_summary, strict_json, wait_until

SMALL = "dataset = bl.datasets.random({ input_tokens = 32, output_tokens = 4 })"
FAST = ("--mock", "--mock-option", "ttft=1ms", "--mock-option", "itl=0")


@pytest.fixture
def small(scenario):
    return lambda rest="load = { requests = 5 }": scenario(f"return bl.scenario({{ {SMALL}, {rest} }})")


def count_lines(path):
    return path.read_text().count("\n") if path.exists() else 0


def test_the_first_example_leaves_a_whole_folder(benchlua, tmp_path):
    result = benchlua("run", ROOT / "scenarios/hello.lua", "--mock", "--requests", 20)
    [folder] = (tmp_path / "results").iterdir()
    assert folder.name.endswith("-hello")
    names = {path.name for path in folder.iterdir()}
    assert names == {
        "run.json",
        "requests.jsonl",
        "events.jsonl",
        "exchanges.jsonl",
        "summary.json",
        "report.html",
    }
    summary = read_summary(folder)
    assert (summary["complete"], summary["mock"], summary["requests"]["ok"]) == (True, True, 20)
    assert summary["tokens"]["input"] == 20 * 256
    assert summary["metrics"]["ttft_ms"]["min"] >= 20
    assert all(word in result.out for word in ("MOCK", "asked 20", "achieved", "lag", "Verdict"))
    phases = [record["phase"] for record in read_lines(folder / "requests.jsonl")]
    assert [phases.count(phase) for phase in ("probe", "warmup", "measure")] == [1, 4, 20]


def test_a_rebuilt_summary_equals_the_first(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ mock = { fault = "500=0.2", fault_skip = 1, jitter = 0.5 },
      load = { rate = 200, requests = 100, warmup = { requests = 5 } }, slo = { ttft = "22ms" },
      dataset = function(ctx) return { prompt = ctx:text(9), max_tokens = 5, tags = { odd = ctx.index % 2, bad = "\\255" } } end })""")
    benchlua("run", path, "--mock", "--out", "run")
    first = (tmp_path / "run/summary.json").read_text()
    (tmp_path / "run/summary.json").unlink()
    benchlua("report", "run")
    assert (tmp_path / "run/summary.json").read_text() == first
    assert 0 < strict_json(first)["requests"]["failed"] < 100


def test_one_token_replies_keep_their_records_and_have_no_tpot(benchlua, scenario, tmp_path):
    path = scenario("return bl.scenario({ dataset = bl.datasets.random({ output_tokens = 1 }) })")
    benchlua("run", path, *FAST, "--rate", "inf", "--requests", 10, "--out", "run")
    metrics = read_summary(tmp_path / "run")["metrics"]
    assert (metrics["ttft_ms"]["count"], metrics["tpot_ms"], metrics["itl_ms"]) == (10, None, None)
    strict_json((tmp_path / "run/run.json").read_text())


def test_peak_throughput_counts_tokens_not_chunks(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ mock = { tokens_per_chunk = 4, itl = "40ms" }, load = { requests = 1 },
      dataset = function(ctx) return { prompt = "Hi", max_tokens = ctx.tokenizer and 150, ignore_eos = true } end })""")
    benchlua("run", path, "--mock", "--out", "run")
    assert 70 < read_summary(tmp_path / "run")["throughput"]["peak_output_tokens_per_s"] < 150


def test_results_are_never_overwritten(benchlua, small, tmp_path):
    benchlua("run", small(), *FAST, "--out", "run")
    before = (tmp_path / "run/requests.jsonl").read_text()
    assert "holds results" in benchlua("run", small(), *FAST, "--out", "run", expect=2).err
    assert (tmp_path / "run/requests.jsonl").read_text() == before


def test_a_folder_that_cannot_be_made_is_known_before_any_request(benchlua, server, small, tmp_path):
    stub = server()
    (tmp_path / "file").write_text("")
    assert "file/run" in benchlua("run", small(), "--url", stub.url, "--out", "file/run", expect=5).err
    assert not stub.requests


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_what_it_has(spawn, server, small, tmp_path, number):
    # The later replies never come, so that some are open at the signal however busy the machine is.
    stub = server(lambda exchange: exchange.stream() if exchange.number <= 24 else exchange.rfile.read())
    path = small("load = { requests = 100000, concurrency = 8 }")
    process = spawn("run", path, "--url", stub.url, "--out", "run")
    wait_until(lambda: count_lines(tmp_path / "run/requests.jsonl") > 20 and len(stub.requests) > 25)
    process.send_signal(number)
    out, _ = process.communicate(timeout=60)
    summary = read_summary(tmp_path / "run")
    requests = summary["requests"]
    assert (process.returncode, summary["complete"], requests["failed"]) == (130, False, 0)
    assert requests["ok"] >= 20 and 1 <= requests["cancelled"] <= 8
    assert requests["sent"] == requests["ok"] + requests["cancelled"]
    assert "interrupted" in out


def test_a_script_that_never_returns_can_be_interrupted(spawn, scenario, tmp_path):
    if b"__tsan_init" in Path(BINARY).read_bytes():
        pytest.skip("TSan holds a signal back until the next call into libc, and this loop makes none")
    path = scenario("""return bl.scenario({ load = { requests = 1 }, dataset = function()
      io.open("spinning", "w"):close() while true do end end })""")
    process = spawn("run", path, "--mock")
    wait_until((tmp_path / "spinning").exists)
    process.send_signal(signal.SIGINT)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130


def test_every_line_written_before_a_kill_is_read(benchlua, spawn, small, tmp_path):
    process = spawn("run", small("load = { duration = 60, rate = 200 }"), "--mock", "--out", "run")
    lines = tmp_path / "run/requests.jsonl"
    wait_until(lambda: count_lines(lines) > 50)
    process.kill()
    process.wait()
    whole = count_lines(lines)
    with lines.open("a") as file:
        file.write('{"index":99999,"pha')
    benchlua("report", "run")
    summary = read_summary(tmp_path / "run")
    assert (summary["complete"], summary["requests"]["ok"]) == (False, whole - 1)


def test_records_that_were_lost_afterwards_are_named(benchlua, small, tmp_path):
    benchlua("run", small("load = { requests = 3 }"), "--mock", "--out", "run")
    lines = tmp_path / "run/requests.jsonl"
    lines.write_text("".join(lines.read_text().splitlines(keepends=True)[:2]))
    assert "requests.jsonl has only 2 of the run's 4 records" in benchlua("report", "run").out
    assert read_summary(tmp_path / "run")["complete"] is False

    old = shutil.copytree(ROOT / "tests/compat/format-1/datasets", tmp_path / "old")
    (old / "requests.jsonl").write_text("")
    assert "requests.jsonl is empty" in benchlua("report", old, expect=3).out


def test_a_full_disk_ends_the_run_and_keeps_its_lines(benchlua, small, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))

    path = small("load = { duration = 60, concurrency = 4 }")
    result = benchlua("run", path, *FAST, "--out", "run", preexec_fn=limit_files, expect=5)
    assert "cannot write" in result.err and "ttft" in result.out
    benchlua("report", "run")
    assert (
        read_summary(tmp_path / "run")["requests"]["ok"] == count_lines(tmp_path / "run/requests.jsonl") - 1
    )


@pytest.mark.parametrize(("threshold", "code"), [("ttft.p50 < 1h", 0), ("ttft.p50 < 1ms", 1)])
def test_thresholds_decide_the_exit_code(benchlua, small, threshold, code):
    path = small(f'load = {{ requests = 3, concurrency = 1 }}, thresholds = {{ "{threshold}" }}')
    benchlua("run", path, "--mock", "--mock-option", "ttft=300ms", expect=code)


def test_check_fails_requests_and_says_why(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ load = { requests = 3 },
      dataset = function(ctx) return { prompt = "Hi", max_tokens = 2, number = ctx.index } end,
      check = function(reply, request)
        if request.number == 3 then return reply.missing.field end
        return request.number == 1, "not the first"
      end })""")
    benchlua("run", path, *FAST, "--out", "run")
    good, refused, raised = read_records(tmp_path / "run")
    assert (good["ok"], refused["error"]) == (True, {"kind": "check", "message": "not the first"})
    assert raised["error"]["kind"] == "check" and "scenario.lua:4" in raised["error"]["message"]


def test_a_dataset_that_raises_is_named_and_the_results_are_kept(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ load = { rate = 50, requests = 1000, arrivals = bl.arrivals.constant() },
      dataset = function(ctx)
        if ctx.index == 90 then error("no more") end
        return { prompt = "Hi", max_tokens = 1 }
      end })""")
    assert "scenario.lua:3: no more" in benchlua("run", path, *FAST, "--out", "run", expect=2).err
    summary = read_summary(tmp_path / "run")
    assert not summary["complete"] and summary["requests"]["ok"] > 10


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            f"return bl.scenario({{ {SMALL},\nload = {{\nconcurency = 2 }} }})",
            "scenario.lua:3: load: unknown field `concurency`; did you mean `concurrency`?",
        ),
        (
            f"return bl.scenario({{ {SMALL},\nload = {{ duration = '5 lightyears' }} }})",
            "scenario.lua:2: load: `duration` must be a time",
        ),
        (f"return bl.scenario({{ {SMALL} }})", "the load has no end"),
        (f"return bl.scenario({{ {SMALL}, load = {{ duration = 1 }} }})", "needs `rate` or `concurrency`"),
        (f"return bl.scenario({{ {SMALL}, load = {{ rate = 0, duration = 1 }} }})", "a rate of 0"),
        (
            f"return bl.scenario({{ {SMALL}, load = {{ requests = 2, arrivals = bl.arrivals.constant() }} }})",
            "needs a rate",
        ),
        ("return bl.scenario({})", "`dataset` is required"),
        ("return bl.scenario({ dataset = function() end })", "the dataset is empty"),
        (
            "return bl.scenario({ dataset = function() return { prompt = 5 } end })",
            "`prompt` must be a string",
        ),
        ("\nreturn {", "scenario.lua:2:"),
        ("\nlocal x = nil + 1", "scenario.lua:2: attempt to perform arithmetic"),
        ("return {}", "must end with `return bl.scenario"),
    ],
)
def test_a_bad_scenario_is_named_and_leaves_nothing(benchlua, scenario, tmp_path, source, words):
    assert words in benchlua("run", scenario(source), *FAST, expect=2).err
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rate", "fast"), "--rate needs a number"),
        (("--requests", "1.5"), "--requests needs a whole number"),
        (("--duration", "soon"), "--duration needs a time"),
        (("-p", "inptu=3"), "did you mean `input`"),
        (("-p", "input=many"), "`input` must be a number"),
        (("--shard", "2/2"), "--shard needs I/N"),
        (("--url", "http://localhost:1"), "--mock and --url"),
        (("--backend", "opnai"), "did you mean `openai`"),
        (("--mock-option", "tfft=1"), "tfft"),
    ],
)
def test_a_bad_flag_is_named(benchlua, flags, words):
    assert words in benchlua("run", ROOT / "scenarios/hello.lua", "--mock", *flags, expect=2).err


def test_a_scenario_as_editors_save_it_runs(benchlua, tmp_path):
    source = (ROOT / "scenarios/hello.lua").read_text()
    (tmp_path / "saved.lua").write_bytes(("\ufeff" + source).replace("\n", "\r\n").encode())
    lines = [
        benchlua("run", path, "--dry-run", "--salt", 1).lines
        for path in ("saved.lua", ROOT / "scenarios/hello.lua")
    ]
    assert lines[0] == lines[1] != []


def test_a_scenario_finds_its_own_files_from_any_folder(benchlua, scenario, tmp_path):
    path = scenario(
        'return bl.scenario({ dataset = function(ctx) return ctx.index == 1 and require("words") .. bl.read("b.txt") end })',
        "deep/s.lua",
    )
    (path.parent / "words.lua").write_text('return "a"')
    (path.parent / "b.txt").write_text("b")
    [line] = benchlua("run", os.path.relpath(path, tmp_path), "--dry-run").lines
    assert line["body"]["messages"] == [{"role": "user", "content": "ab"}]


def test_every_command_has_help(benchlua):
    assert benchlua("--version").out.startswith("benchlua ")
    names = [line.split()[0] for line in benchlua("--help").out.splitlines() if line.startswith("  ")]
    assert len(names) == 18
    for name in names:
        assert f"benchlua {name}" in benchlua(name, "--help").out


@pytest.mark.parametrize(
    "command",
    [
        ("replay", "datasets/agents.jsonl", "--speed", 100),
        ("run", "--prompts", "datasets/questions.jsonl", "--requests", 1),
        ("run", "scenarios/hello.lua", "--requests", 1),
        ("run", "call.lua", "--requests", 1),
    ],
)
def test_the_examples_are_found_from_any_folder_and_that_is_said(benchlua, tmp_path, command):
    (tmp_path / "call.lua").write_text(
        'local bl = require("benchlua")\nassert(bl.media.file("datasets/question.wav").seconds)\n'
        "return bl.scenario({ dataset = bl.datasets.random({}) })"
    )
    assert benchlua(*command, "--mock", "--dry-run").err.count("so this is the installed example") == 1
    benchlua(*command, "--mock", "--requests", 1, "--out", "run")
    assert sum("installed example" in warning for warning in read_summary(tmp_path / "run")["warnings"]) == 1


def test_a_file_of_ones_own_comes_before_an_example(benchlua, tmp_path):
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets/questions.jsonl").write_text('{"prompt": "Mine"}\n')
    flags = ("--mock", "--dry-run", "--requests", 1)
    result = benchlua("run", "--prompts", "datasets/questions.jsonl", *flags)
    assert "Mine" in result.out and "installed" not in result.err
    assert "there is no file" in benchlua("run", "--prompts", "datasets/other.jsonl", *flags, expect=2).err


def test_a_baseline_of_another_load_is_a_warning_of_the_summary(benchlua, tmp_path):
    flags = ("run", "--mock", "--mock-option", "ttft=1ms", "--output", 2)
    benchlua(*flags, "--requests", 2, "--out", "old")
    result = benchlua(*flags, "--requests", 3, "--baseline", "old", "--out", "new")
    (warning,) = (said for said in read_summary(tmp_path / "new")["warnings"] if "another dataset" in said)
    assert warning.endswith(": load.requests was 2 and is 3")
    assert warning in " ".join(result.out.split())
