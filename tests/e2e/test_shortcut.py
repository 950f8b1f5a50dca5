"""Commands that are given a URL and flags in place of a scenario."""

import json
import re

import pytest
from harness import read_records, read_summary

FAST = ("--ttft", "1ms", "--itl", "0.1ms")
# A sweep's point that noise spoils is no concern of these tests.
SWEPT = {"expect": (0, 4)}


@pytest.mark.parametrize("flags", [(), ("--workers", 2, "--concurrency", 2)], ids=["alone", "workers"])
def test_a_url_alone_is_measured_within_a_short_context(benchlua, mock, tmp_path, flags):
    server = mock(*FAST, "--max-context", "128")
    result = benchlua("run", server.url.removeprefix("http://"), "--requests", 2, "--out", "run", *flags)
    assert read_summary(tmp_path / "run")["tokens"]["output"] == 2 * 32
    assert "context is short" in result.err
    assert "fewer tokens" in benchlua("run", server.url, "--input", 256, expect=3).err


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("localhost:8000", "http://localhost:8000/v1/chat/completions"),
        ("localhost/v1/", "http://localhost/v1/chat/completions"),
        ("http://[::1]:81/v1/chat/completions", "http://[::1]:81/v1/chat/completions"),
        ("127.0.0.1:81/v1/completions", "http://127.0.0.1:81/v1/completions"),
        ("https://localhost/v1/embeddings", "https://localhost/v1/embeddings"),
    ],
)
def test_a_url_is_read_as_typed(benchlua, typed, sent):
    assert benchlua("run", typed, "--model", "m", "--requests", 1, "--dry-run").lines[0]["url"] == sent


def test_the_printed_scenario_is_the_one_that_runs(benchlua, mock, tmp_path):
    column = 'Q"]] .. os.exit(7) --'
    (tmp_path / "it's.csv").write_text('id,"Q""]] .. os.exit(7) --"\n1,first question\n2,second question\n')
    key, header = "sk-made-up-0123456789", "made-up-header-value"
    flags = [mock(*FAST, "--api-key", key).url, "--api-key", key, "-H", f"X-Token: {header}"]
    flags += ["--prompts", "it's.csv", "--column", column, "--output", 3, "--requests", 2, "--gpus", 4]
    flags += ["--slo", "ttft=1m,tpot=1m", "--threshold", "error_rate < 1%"]
    printed = benchlua("run", *flags, "--emit-scenario").out
    assert key not in printed and header not in printed
    benchlua("run", *flags, "--out", "flags")
    assert json.loads((tmp_path / "flags/run.json").read_text())["source"] == printed
    (tmp_path / "printed.lua").write_text(printed)
    benchlua("run", "printed.lua", "--api-key", key, "--out", "file")
    first, second = read_summary(tmp_path / "flags"), read_summary(tmp_path / "file")
    assert first["workload_hash"] == second["workload_hash"]
    for summary in first, second:
        assert (summary["tokens"]["output"], summary["slo_attainment"], len(summary["thresholds"])) == (
            6,
            1,
            1,
        )
        per_gpu = summary["throughput"]["output_tokens_per_s"] / 4
        assert summary["output_tokens_per_s_per_gpu"] == pytest.approx(per_gpu)


def test_every_listed_preset_loads_at_either_pace(benchlua):
    names = re.findall(r"^  (\S+)", benchlua("list", "presets").out, re.MULTILINE)
    assert {"chat", "rag", "coding-agent", "inferencex-8k-1k", "mlperf"} <= set(names)
    for name in names:
        for pace, absent in (("--rate", "concurrency ="), ("--concurrency", "rate =")):
            flags = ("run", "--mock", "--preset", name, pace, 3, "--requests", 2, "--input", 100)
            assert len(benchlua(*flags, "--dry-run").lines) == 2
            source = benchlua(*flags, "--emit-scenario").out
            assert absent not in source
            assert "not a standard" in source or "not an official result" in source or name == "quick"


def test_a_preset_follows_its_source(benchlua):
    lines = benchlua("run", "--mock", "--preset", "inferencex-8k-1k", "--concurrency", 2, "--dry-run").lines
    assert len(lines) == 20
    assert all(820 <= line["body"]["max_tokens"] <= 1024 for line in lines)


def test_agents_share_their_instructions(benchlua):
    lines = benchlua("run", "--mock", "--preset", "coding-agent", "--requests", 2, "--dry-run").lines
    first, second = ([message["content"].split() for message in line["body"]["messages"]] for line in lines)
    assert [len(words) for words in first] == [6000, 2000]
    assert first[0] == second[0] and first[1] != second[1]


def test_lists_make_a_sweep_that_resumes(benchlua, mock, tmp_path):
    flags = (
        "run",
        mock(*FAST).url,
        "--input",
        "20,40",
        "--concurrency",
        "2,4",
        "--output",
        2,
        "--requests",
        4,
    )
    benchlua(*flags, "--workers", 2, "--retries", 0, "--out", "study", **SWEPT)
    points = read_summary(tmp_path / "study")["points"]
    assert [
        (*map(p["params"].get, ("input", "concurrency")), p["summary"]["tokens"]["input"]) for p in points
    ] == [
        (20, 2, 80),
        (20, 4, 80),
        (40, 2, 160),
        (40, 4, 160),
    ]
    assert benchlua(*flags, "--retries", 0, "--resume", "study", **SWEPT).err.count("made earlier") == 4
    assert "cannot resume" in benchlua(*flags, "--slo", "ttft=1s", "--resume", "study", expect=2).err


def test_a_sweep_over_urls_measures_each(benchlua, mock, tmp_path):
    urls = [mock(*FAST, "--model", name).url for name in "abc"]
    flags = ("--over", "url=" + ",".join(urls), "--requests", 1, "--output", 2, "--retries", 0)
    result = benchlua("sweep", *flags, "--out", "study", **SWEPT)
    points = read_summary(tmp_path / "study")["points"]
    assert [point["summary"]["targets"]["default"]["model"] for point in points] == list("abc")
    assert all(url in result.out for url in urls)


def test_flags_add_to_a_scenario_file(benchlua, scenario, tmp_path):
    path = scenario(
        'return bl.scenario({ dataset = bl.datasets.random({ input_tokens = bl.param("input", 9), output_tokens = 2 }),'
        'load = { requests = 1 }, thresholds = { "error_rate < 1%" } })'
    )
    flags = ("--input", 30, "--slo", "e2el=1us", "--threshold", "slo_attainment > 50%")
    benchlua("run", path, "--mock", *flags, "--out", "run", expect=(1, 4))
    assert [result["pass"] for result in read_summary(tmp_path / "run")["thresholds"]] == [True, False]
    assert read_records(tmp_path / "run")[0]["input_tokens"] == 30


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("", "name a server or a scenario"),
        ("missing", "cannot read the scenario"),
        ("--mock --preset caht", "chat"),
        ("--mock --column Q", "--column needs --prompts"),
        ("--mock --prompts p.csv --input 5", "cannot go with --prompts"),
        ("--mock --prompts p.csv", "--prompts: there is no file p.csv"),
        ("--mock --input 1,024", "without commas"),
        ("--mock --input lots", "whole number"),
        ("--mock --slo ttft=500", "ttft=500ms"),
        ("--mock --slo tftt=500ms", "ttft"),
        ("--mock --threshold output_tokens_per_s_per_gpu>1", "needs --gpus"),
        ("--mock --serve true", "two servers"),
        ("a.lua --preset chat", "without a scenario file"),
    ],
)
def test_a_mistake_names_its_fix(benchlua, flags, said):
    assert said in benchlua("run", *flags.split(), expect=2).err
