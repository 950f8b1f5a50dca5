"""Each output tells the same story of a run: its quantities, its unsound figures and its warnings."""

import csv
import json
import shutil
import time
from xml.etree import ElementTree

import pytest
from exchanges import after_probe, measure
from harness import ROOT, read_summary
from stub_server import chat_chunk

EXPORTS = ("--csv", "all.csv", "--requests-csv", "each.csv", "--markdown", "run.md", "--junit", "run.xml")
PAINTER = """return bl.backend({
  framing = "body", generates = false, quantities = { images = { unit = "images" } },
  request = function(request) return { path = "/paint", json = { n = request.max_tokens } } end,
  decode = function(event, out) out:usage({ images = event.n }) out:finish() end,
})"""
PAINTING = """return bl.scenario({
  target = { backend = "painter.lua", model = "m" },
  dataset = function(ctx) return { prompt = "a", max_tokens = ctx.index % 2 * 2 + 1, tags = { odd = ctx.index % 2 } } end,
  load = { concurrency = 1, requests = 20 },
  thresholds = { "images.total == 40", "images{odd=1}.p50 == 3 images", "images_per_s > 0.01/s", "quantities.images.max < 4" },
})"""


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def painting(scenario, server):
    scenario(PAINTER, "painter.lua")
    stub = server(lambda exchange: exchange.reply(200, {"n": exchange.json["n"]}))
    return scenario(PAINTING), "--url", stub.url


def test_a_quantity_has_a_total_a_rate_and_a_distribution(benchlua, painting, tmp_path):
    done = benchlua("run", *painting, "--out", "out", *EXPORTS)
    summary = read_summary(tmp_path / "out")
    assert [threshold["pass"] for threshold in summary["thresholds"]] == [True] * 4
    assert summary["quantities"] == {"images": {"unit": "images", "total": 40}}
    assert summary["throughput"]["images_per_s"] == pytest.approx(40 / summary["duration_s"])
    assert summary["metrics"]["images"]["mean"] == 2
    assert "40 images" in done.out
    assert rows(tmp_path / "all.csv")[0]["images.total"] == "40"
    assert {row["images"] for row in rows(tmp_path / "each.csv")} == {"1", "3"}
    assert "images\\_per\\_s" in (tmp_path / "run.md").read_text()
    assert 'data-figure="images.p50"' in (tmp_path / "out/report.html").read_text()
    (tmp_path / "painter.lua").unlink()
    benchlua("report", "out")
    assert read_summary(tmp_path / "out") == summary


def test_studies_know_a_quantity_by_name(benchlua, painting, tmp_path):
    benchlua("sweep", *painting, "--over", "concurrency=1,2", "--y", "images_per_s", "--out", "swept")
    first = next((tmp_path / "swept").glob("001*"))
    benchlua("compare", first, first, "--figure", "images.mean", "--out", "compared")
    assert [row["figure"] for row in read_summary(tmp_path / "compared")["differences"]] == ["images.mean"]
    url = painting[-1]
    benchlua("ab", painting[0], url, url, "--figure", "images.total", "--repeat", "3", "--out", "ab")
    benchlua("report", "swept", "--y", "images.total")


def test_a_quantity_cannot_take_a_figures_name(benchlua, painting, scenario):
    scenario(PAINTER.replace("images = {", "requests = {"), "painter.lua")
    assert "name of a built-in figure" in benchlua("run", *painting, expect=2).err


def test_an_unsound_figure_is_marked_in_every_output(benchlua, tmp_path):
    folder = shutil.copytree(ROOT / "tests/compat/format-1/sweep/001-rate=10", tmp_path / "out")
    records = [json.loads(line) for line in (folder / "requests.jsonl").read_text().splitlines()]
    spoiled = [{**record, "unsound": "buffering"} if record["index"] % 2 else record for record in records]
    (folder / "requests.jsonl").write_text("".join(json.dumps(record) + "\n" for record in spoiled))
    done = benchlua("report", folder, *EXPORTS)
    summary = read_summary(folder)
    for name in ("tpot_ms", "itl_ms", "user_tokens_per_s"):
        assert summary["metrics"][name]["unsound"] == {"reason": "buffering", "share": 0.5}
    assert "unsound" not in summary["metrics"]["e2el_ms"]
    assert summary["slo_attainment"] == 0.5
    assert "5.00?" in done.out and "proxy_buffering" in done.out
    assert "tpot:buffering" in rows(tmp_path / "all.csv")[0]["unsound"]
    assert {"tpot:buffering" in row["unsound"] for row in rows(tmp_path / "each.csv")} == {True, False}
    assert "5.00 ms‡" in (tmp_path / "run.md").read_text()
    assert ElementTree.parse(tmp_path / "run.xml").find(".//testcase[@name='tpot']/skipped") is not None
    assert 'class="unsound"' in (folder / "report.html").read_text()


def test_a_reply_in_one_chunk_has_no_tpot_anywhere(benchlua, server, tmp_path):
    stub = server(
        lambda exchange: exchange.stream(["a b c d"], usage={"prompt_tokens": 5, "completion_tokens": 4})
    )
    run = measure(benchlua, tmp_path, stub.url, *EXPORTS)
    assert run.summary["metrics"]["tpot_ms"] is None
    assert {row["tpot_ms"] for row in rows(tmp_path / "each.csv")} == {""}
    assert "TPOT distribution" not in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("prompt", "counted", "cut"),
    [
        ("word " * 8000, 2050, True),
        ("漢字" * 8000, 2050, True),
        ("word " * 8000, 8010, False),
        ("-" * 8000, 130, False),
    ],
    ids=["words", "no spaces", "whole", "few long tokens"],
)
def test_a_cut_prompt_is_noticed_without_a_tokenizer(benchlua, server, tmp_path, prompt, counted, cut):
    stub = server(lambda exchange: exchange.stream(usage={"prompt_tokens": counted, "completion_tokens": 3}))
    run = measure(benchlua, tmp_path, stub.url, items=[{"prompt": prompt, "max_tokens": 3}])
    assert any("cut 1 prompt" in warning for warning in run.summary["warnings"]) == cut


@pytest.mark.parametrize(
    ("named", "asked", "words"),
    [
        (["gpt-4o", "gpt-4o-mini"], [None], "2 from gpt-4o, 2 from gpt-4o-mini"),
        (["gpt-4o-mini"], [None], "name another"),
        (["gpt-4o-2024-08-06", "gpt-4o-2024-11-20"], [None], "name several"),
        (["gpt-4o-2024-08-06"], [None], None),
        (["openai/GPT-4o"], [None], None),
        ([None], ["adapter-a", "adapter-b"], None),
    ],
)
def test_replies_that_name_another_model(benchlua, server, tmp_path, named, asked, words):
    def answer(exchange):
        model = named[exchange.number % len(named)] or exchange.json["model"]
        exchange.begin()
        exchange.event({**chat_chunk("a", finish="stop"), "model": model})
        exchange.event("[DONE]")
        exchange.end()

    items = [{"prompt": "a", **({"model": name} if name else {})} for name in (asked * 4)[:4]]
    run = measure(benchlua, tmp_path, server(answer).url, items=items, model="gpt-4o")
    said = [warning for warning in run.summary["warnings"] if "model asked for" in warning]
    assert [words in warning for warning in said] == ([True] if words else [])


def test_a_reply_whose_tokens_were_all_hidden_has_no_first_token(benchlua, scenario, server, tmp_path):
    hidden = {"prompt_tokens": 5, "completion_tokens": 9}
    stub = server(after_probe(lambda exchange: exchange.stream([], usage=hidden)))
    path = scenario('return bl.scenario({ dataset = bl.datasets.random(), slo = { ttft = "1m" } })')
    benchlua("run", path, "--url", stub.url, "--requests", "2", "--out", "out")
    summary = read_summary(tmp_path / "out")
    assert (summary["requests"]["ok"], summary["slo_attainment"]) == (2, 0)
    assert "had no ttft" in " ".join(summary["warnings"])


def test_replies_are_counted_by_how_they_ended(benchlua, server, tmp_path):
    def answer(exchange):
        exchange.begin()
        exchange.event(
            chat_chunk("a", finish=["stop", "length", "content_filter", "stop"][exchange.number - 1])
        )
        if exchange.number == 4:
            time.sleep(5)
        exchange.event("[DONE]")
        exchange.end()

    run = measure(
        benchlua, tmp_path, server(after_probe(answer)).url, items=[{"prompt": "a"}] * 4, timeout=1.5
    )
    assert run.summary["requests"]["endings"] == {"stop": 1, "length": 1, "filtered": 1, "hung": 1}
    assert "hung after its finish" in " ".join(run.summary["warnings"])


@pytest.mark.parametrize(
    ("limits", "warned"),
    [
        ("slo = { ttft = 500 }", True),
        ('thresholds = { "tpot.p50 < 50" }', True),
        (
            'slo = { ttft = "500s", e2el = 60, tpot = 0.05 }, thresholds = { "tpot_ms.p50 < 90", "itl.p50 < 50s" }',
            False,
        ),
    ],
)
def test_a_limit_that_looks_like_milliseconds(benchlua, scenario, tmp_path, limits, warned):
    path = scenario(
        f"return bl.scenario({{ dataset = bl.datasets.random({{ output_tokens = 3 }}), {limits} }})"
    )
    benchlua("run", path, "--mock", "--requests", "1", "--out", "out")
    assert ("bare number means seconds" in " ".join(read_summary(tmp_path / "out")["warnings"])) == warned
