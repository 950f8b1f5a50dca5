"""A run, `report` and `explain` say the same of why the run was slow."""

import html
import shutil

import pytest
from harness import ROOT, read_summary, strict_json

# Seven requests wait for many steps each, which no noise of the machine can outweigh.
CAPPED = ["--mock", "--mock-option", "step=10ms", "--mock-option", "capacity=1"]
LOAD = ["--concurrency", "8", "--requests", "8", "--input", "16", "--output", "16", "--slo", "ttft=100ms"]


def test_a_queue_is_told_alike_everywhere(benchlua, tmp_path):
    out, again = tmp_path / "run", tmp_path / "again"
    printed = " ".join(benchlua("run", *CAPPED, *LOAD, "--out", out).out.split())
    summary, stored = read_summary(out), (out / "summary.json").read_bytes()
    queue = next(why for why in summary["why"] if why["cause"] == "queue")
    assert "--mock-option capacity" in queue["advice"]
    assert summary["engine"]["max_running"] >= 1
    (miss,) = summary["slo_misses"]
    assert (miss["limit"], miss["limit_ms"], miss["requests"]) == ("ttft", 100, 8)
    assert miss["missed"] >= 7
    assert f"{miss['missed']} of 8 requests missed ttft <= 100 ms" in printed
    assert summary["why"][0]["evidence"] in printed

    told = " ".join(benchlua("explain", out, "--out", again).out.split())
    assert queue["evidence"] in told and queue["advice"] in told
    assert "8 requests, 8 at a time" in told
    assert read_summary(again) == summary
    assert (out / "summary.json").read_bytes() == stored
    for folder in (out, again):
        page = html.unescape((folder / "report.html").read_text())
        assert queue["evidence"] in page and "The engine's steps" in page


@pytest.mark.parametrize("name", ["sessions", "shards"])
def test_folders_of_the_first_release_are_explained(benchlua, tmp_path, name):
    folder = shutil.copytree(ROOT / "tests/compat/format-1" / name, tmp_path / name)
    summary = strict_json(benchlua("explain", folder, "--json").out)
    assert summary["why"] == []
    assert summary["engine"]["max_running"] >= 1
    assert "Nothing stands out" in benchlua("explain", folder).out


def test_a_study_is_refused_with_the_way_on(benchlua):
    result = benchlua("explain", ROOT / "tests/compat/format-1/sweep", expect=2)
    assert "give the folder of one" in result.err


def test_a_sweep_says_where_it_bends_and_ab_which_cost_changed(benchlua, tmp_path):
    flags = ("--input", 16, "--output", 16, "--retries", 0)
    sweep = benchlua(
        "run", *CAPPED, *flags, "--concurrency", "1,8", "--requests", 8, "--out", "sweep", expect=(0, 4)
    )
    ab = benchlua(
        "ab",
        "mock:step=10ms",
        "mock:step=30ms",
        *flags,
        "--requests",
        2,
        "--pairs",
        2,
        "--out",
        "ab",
        expect=(0, 1, 4),
    )
    for result, folder, words in [
        (sweep, "sweep", "The curve bends between concurrency=1 and concurrency=8"),
        (ab, "ab", "What changed in B: A step takes"),
    ]:
        (sentence,) = read_summary(tmp_path / folder)["why"]
        assert sentence.startswith(words) and sentence in " ".join(result.out.split())
        assert words in (tmp_path / folder / "report.html").read_text()
    assert "--mock-option capacity" in read_summary(tmp_path / "sweep")["why"][0]
