"""`plan`, `compare` of many results, `trend`, and a study's requests as one table."""

import csv
import io
import json
import shutil

import jsonschema
import pytest
from harness import BINARY, ROOT, read_summary, wait_until
from stored_runs import vllm_result, write_runs
from study_runs import conduct


def assert_fits_schema(study):
    schema = json.loads((ROOT / "docs/schema/study.schema.json").read_text())
    schema["properties"]["points"] = {}
    jsonschema.validate(study, schema)


def test_a_plan_starts_each_setting_and_can_be_resumed_and_rebuilt(benchlua, tmp_path):
    # A slot serves 20 requests a second.
    serve = f"{BINARY} mock --port {{port}} --capacity {{slots}} --ttft 45ms"
    flags = [
        "plan",
        "--serve",
        serve,
        "--over",
        "slots=many,4,1",
        "--input",
        4,
        "--output",
        2,
        "--demand",
        400,
    ]
    flags += ["--price", 2.5, "--requests", 24, "--precision", "60%", "--max-length", 2, "--retries", 8]
    result = conduct(benchlua, tmp_path / "out", *flags)
    assert_fits_schema(result.study)
    best, *_, broken = result.study["plans"]
    assert best["params"] == {"slots": 4} and best["low"] <= best["capacity"] <= 2 * 80
    assert best["replicas"] * best["low"] >= 400 > (best["replicas"] - 1) * best["low"]
    assert best["cost_per_hour"] == 2.5 * best["replicas"]
    assert "For 400 requests/s, use slots=4:" in result.words and "Headroom is" in result.words
    assert "at its limit does not count" in result.words and "$/million out" in result.out
    assert (broken["result"], broken["capacity"]) == ("failed", None)
    assert "--capacity needs a whole number" in broken["server_log"][-1]
    assert "--capacity needs a whole number" in (tmp_path / "out/report.html").read_text()

    again = conduct(benchlua, tmp_path / "out", *flags)
    assert again.study["plans"] == result.study["plans"] and "--capacity 4" not in again.err
    benchlua("report", "out")
    assert read_summary(tmp_path / "out")["plans"] == result.study["plans"]
    assert "another --demand" in benchlua(*flags, "--demand", 5, "--resume", "out", expect=2).err


SESSIONS = """local gpus = bl.param("gpus", 1)
return bl.scenario({ gpus = gpus, mock = { capacity = 2, ttft = "24ms", itl = "1ms" }, load = { requests = 24 },
  dataset = bl.datasets.random({ input_tokens = 4, output_tokens = 2 }),
  session = function(ctx) ctx:send(ctx.item); ctx:send(ctx.item) end })"""


def test_a_plan_for_sessions_from_workers_pays_for_each_gpu(benchlua, scenario, tmp_path):
    flags = ["--over", "gpus=8,1", "--gpu-price", 1.5, "--demand", 100, "--workers", 2]
    flags += ["--precision", "60%", "--max-length", 1, "--retries", 8]
    result = conduct(benchlua, tmp_path / "out", "plan", scenario(SESSIONS), "--mock", *flags)
    best = result.study["plans"][0]
    assert best["params"] == {"gpus": 1} and "For 100 sessions/s" in result.words
    # The mock serves 40 sessions a second, on any number of GPUs. Runs of 24 may not show that.
    assert best["low"] <= 42 or "too short to show whether the server keeps up" in result.words
    for plan in result.study["plans"]:
        if plan["replicas"]:
            assert (
                plan["cost_per_hour"] == 1.5 * plan["gpus"] == 1.5 * plan["replicas"] * plan["params"]["gpus"]
            )
    assert {point["summary"]["client"]["shards"] for point in result.study["points"]} == {2}
    assert result.err.count("tokenizer:") == 1


def test_a_hopeless_run_stops_early(spawn, tmp_path):
    flags = [
        "--mock-option",
        "capacity=1",
        "--input",
        4,
        "--output",
        2,
        "--slo",
        "ttft=50ms",
        "--duration",
        "10m",
    ]
    plan = spawn("plan", "--mock", *flags, "--demand", 400, "--out", "out", "--retries", 0)
    first = tmp_path / "out/001-rate=400"
    wait_until(lambda: (first / "summary.json").exists())
    plan.terminate()
    summary = read_summary(first)
    assert summary["complete"] and summary["overloaded"] and "stopped early" in summary["overload_reason"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--demand", "lots"], "--demand needs a number above 0"),
        (["--demand", 5, "--over", "rate=1,2"], "a plan finds the rate itself"),
        (["--demand", 5, "--gpu-price", 2], "--gpu-price needs --gpus"),
    ],
)
def test_a_plan_refuses(benchlua, flags, words):
    assert words in benchlua("plan", "--mock", *flags, expect=2).err


def test_many_results_are_set_against_the_first(benchlua, tmp_path):
    write_runs(benchlua, tmp_path, {"a": 1, "b": 1, "c": 1.5})
    (tmp_path / "vllm.json").write_text(json.dumps(vllm_result(ttft_ms=240)))
    result = benchlua("compare", "a", "b", "c", "vllm.json", "--out", "out", "--junit", "j.xml", expect=1)
    study = read_summary(tmp_path / "out")
    assert_fits_schema(study)
    same, slower, theirs = (
        next(row for row in entry["differences"] if row["figure"] == "ttft.p50")
        for entry in study["comparisons"]
    )
    assert (same["verdict"], slower["verdict"], theirs["verdict"]) == ("same", "regression", "unclear")
    assert slower["change"] == pytest.approx(0.5, abs=0.01) and (theirs["b"], theirs["low"]) == (240, None)
    assert "Cannot test vllm.json against the first result: a summary alone" in " ".join(result.out.split())
    assert "c: ttft.p50" in (tmp_path / "j.xml").read_text()
    assert benchlua("report", "out", expect=1).out == result.out


def test_a_file_that_vllm_wrote_is_read(benchlua, tmp_path):
    path = ROOT / "tests/fixtures/vllm/bench-serve.json"
    write_runs(benchlua, tmp_path, {"ours": 1})
    benchlua("compare", path, "ours", "--out", "out")
    read, theirs = read_summary(tmp_path / "out")["points"][0]["summary"], json.loads(path.read_text())
    assert (read["requests"]["ok"], read["tokens"]["output"], read["load"]["concurrency"]) == (20, 320, 4)
    assert read["metrics"]["ttft_ms"]["p50"] == pytest.approx(theirs["median_ttft_ms"])
    assert read["metrics"]["itl_ms"]["p99"] == pytest.approx(theirs["p99_itl_ms"])
    assert read["throughput"]["output_tokens_per_s"] == pytest.approx(theirs["output_throughput"])


def test_repeats_in_vllms_files_are_tested(benchlua, tmp_path):
    for name, base in (("a.json", 100), ("b.json", 150)):
        lines = [json.dumps(vllm_result(ttft_ms=base + i)) for i in range(3)]
        (tmp_path / name).write_text("\n".join(lines))
    assert "ttft.p50 +49.5%" in " ".join(benchlua("compare", "a.json", "b.json", expect=1).out.split())


def test_a_trend_names_the_run_that_shifted_and_no_other(benchlua, tmp_path):
    # The names do not sort by time.
    slowness = dict(
        zip(
            ["mon", "tue", "wed", "thu", "fri", "sat", "sun"],
            [1, 1.01, 0.99, 1, 1.3, 1.31, 1.29],
            strict=True,
        )
    )
    write_runs(benchlua, tmp_path / "nightly", slowness)
    (tmp_path / "nightly/notes").mkdir()
    result = benchlua("trend", "nightly", "--out", "nightly/page")
    study = read_summary(tmp_path / "nightly/page")
    assert_fits_schema(study)
    assert [run["name"] for run in study["runs"]] == list(slowness)
    assert {shift["run"] for shift in study["shifts"]} == {
        "fri"
    } and "A shift at fri: ttft.p50 +30" in result.out
    assert any("notes" in warning for warning in study["warnings"])
    assert "Too few results" in benchlua("trend", "nightly", "--last", 3).out
    for name in ("fri", "sat", "sun"):
        shutil.rmtree(tmp_path / "nightly" / name)
    assert "No figure shifted" in benchlua("trend", "nightly").out


def test_a_studys_requests_make_one_table(benchlua):
    flags = ["--input", "4,8", "--output", 2, "--requests", 3, "--retries", 0]
    table = benchlua("run", "--mock", *flags, "--requests-csv", "-", expect=(0, 4)).out
    head = table.split()[0].split(",")
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["phase"] == "measure"]
    assert len(set(head)) == len(head)
    assert [(row["run"], row["param.input"], row["input_tokens"]) for row in rows] == [
        *[("1", "4", "4")] * 3,
        *[("2", "8", "8")] * 3,
    ]


def test_a_dry_run_lists_the_settings_and_their_commands(benchlua):
    flags = ("--serve", "a-server --port {port} --seqs {seqs}", "--over", "seqs=8,4", "--input", 4)
    told = benchlua("plan", *flags, "--demand", 5, "--requests", 1, "--dry-run").err
    assert "setting 2 of 2: seqs=4\n  server: a-server --port {port} --seqs 4\n" in told


def test_a_sweep_without_thresholds_passes_nothing(benchlua):
    flags = ("--mock", "--input", 4, "--output", 2, "--requests", 2, "--over", "concurrency=1,2")
    result = benchlua("sweep", *flags, "--out", "out", expect=(0, 4))
    assert "run 2 of 2" in result.err and "passes" not in result.err + result.out
