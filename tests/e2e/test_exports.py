"""What a run leaves for other programs: its folder by the schema, CSV, Markdown and JUnit XML."""

import csv
import functools
import io
import json
from xml.etree import ElementTree

import jsonschema
import pytest
from exchanges import after_probe, measure
from harness import ROOT, read_lines, read_records, read_summary

SCHEMAS = {path.name: json.loads(path.read_text()) for path in (ROOT / "docs/schema").glob("*.json")}
FAST = ("--mock", "--mock-option", "ttft=1ms", "--mock-option", "itl=1ms")
ANY_VERDICT = (0, 1)
PLAIN = """return bl.scenario({ dataset = bl.datasets.random({ input_tokens = 20, output_tokens = 3 }),
  load = { concurrency = 2, requests = 20 }, thresholds = { "error_rate < 1%", "ttft.p50 > 1h" } })"""
RICH = """return bl.scenario({ dataset = bl.datasets.random({ input_tokens = 20, output_tokens = 5 }),
  load = { rate = 100, warmup = { requests = 2 }, stages = { { name = "one", requests = 10 }, { name = "two", requests = 10 } } },
  session = function(ctx)
    ctx:send({ prompt = "a", max_tokens = 5, tags = { n = 1 }, headers = { ["x-mock-fault"] = ctx.index % 5 == 0 and "truncate" or nil } })
    ctx:send({ prompt = "b", max_tokens = 50, cancel = { frames = 1 } })
    ctx:record("steps", 2)
    if ctx.index == 3 then ctx:fail("on purpose") end
  end,
  slo = { ttft = 1 }, cost_per_hour = 2, thresholds = { "ttft{stage=two}.p99 < 1m" } })"""
HOSTILE = "=cmd|'/c calc'!A1 <img src=x> @team [a](b) \x1b[2J"


@functools.cache
def validator(name):
    schema = SCHEMAS[f"{name}.schema.json"]
    jsonschema.Draft202012Validator.check_schema(schema)
    resolver = jsonschema.RefResolver(f"{name}.schema.json", schema, store=SCHEMAS)
    return jsonschema.Draft202012Validator(schema, resolver=resolver)


def validate(name, value):
    validator(name).validate(value)


def validate_folder(folder):
    validate("run", json.loads((folder / "run.json").read_text()))
    validate("summary", read_summary(folder))
    for name in ("request", "event"):
        for line in read_lines(folder / f"{name}s.jsonl"):
            validate(name, line)


def read_csv(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (RICH, []),
        (PLAIN, ["--backend", "openai-embeddings"]),
        (PLAIN, ["--mock-option", "fault=500", "--mock-option", "fault-skip=1"]),
    ],
    ids=["sessions", "no stream", "all failed"],
)
def test_a_runs_folder_follows_the_schema(benchlua, scenario, tmp_path, text, flags):
    benchlua("run", scenario(text), *FAST, *flags, "--out", "out", expect=(*ANY_VERDICT, 3))
    validate_folder(tmp_path / "out")
    summary = read_summary(tmp_path / "out")
    summary["metrics"]["ttft_ms"] = 0
    with pytest.raises(jsonschema.ValidationError):
        validate("summary", summary)


@pytest.mark.parametrize(
    "command",
    [
        ["sweep", "scenario.lua", *FAST, "--over", "concurrency=1,2"],
        ["search", "scenario.lua", *FAST, "--over", "concurrency=1..2"],
        ["run", "scenario.lua", *FAST, "--repeat", 2],
        ["ab", "scenario.lua", "mock:ttft=1ms", "mock:ttft=2ms", "--requests", 4],
    ],
    ids=["sweep", "search", "repeat", "ab"],
)
def test_a_study_follows_the_schema_and_exports(benchlua, scenario, tmp_path, command):
    scenario(PLAIN)
    benchlua(
        *command,
        "--out",
        "out",
        "--csv",
        "a.csv",
        "--junit",
        "a.xml",
        "--markdown",
        "a.md",
        expect=ANY_VERDICT,
    )
    study = read_summary(tmp_path / "out")
    validate("study", study)
    validate_folder(tmp_path / "out" / study["points"][0]["dir"])
    assert len(read_csv(tmp_path / "a.csv")) == len(study.get("differences", study["points"]))
    assert ElementTree.parse(tmp_path / "a.xml").findall(".//testcase")
    markdown = (tmp_path / "a.md").read_text()
    assert markdown.startswith(f"### benchlua {study['kind']}: scenario (simulated server)")
    assert markdown.count("Warning: ") == len(study["warnings"])


def test_exports_hold_the_summarys_figures(benchlua, scenario, tmp_path):
    files = ["--csv", "a.csv", "--requests-csv", "r.csv", "--junit", "a.xml", "--markdown", "new/a.md"]
    printed = benchlua("run", scenario(PLAIN), *FAST, "--out", "out", "--json", "-q", *files, expect=1)
    summary = read_summary(tmp_path / "out")
    assert (json.loads(printed.out), printed.err) == (summary, "")
    [row] = read_csv(tmp_path / "a.csv")
    assert float(row["ttft_ms.p99"]) == summary["metrics"]["ttft_ms"]["p99"]
    assert float(row["output_tokens_per_s"]) == summary["throughput"]["output_tokens_per_s"]
    rows = [row for row in read_csv(tmp_path / "r.csv") if row["phase"] == "measure"]
    assert sorted(float(row["e2el_ms"]) for row in rows) == sorted(
        record["e2el_ms"] for record in read_records(tmp_path / "out")
    )
    cases = ElementTree.parse(tmp_path / "a.xml").findall(".//testcase")
    assert [(case.get("name"), case[0].tag) for case in cases[:2]] == [
        ("error_rate < 1%", "system-out"),
        ("ttft.p50 > 1h", "failure"),
    ]
    assert "| ❌ FAIL | `ttft.p50 > 1h` |" in (tmp_path / "new/a.md").read_text()
    assert benchlua("report", "out", "--csv", "-", expect=1).out.encode() == (tmp_path / "a.csv").read_bytes()


def test_text_from_a_user_or_a_server_stays_text(benchlua, server, tmp_path):
    stub = server(after_probe(lambda e: e.reply(500, {"error": HOSTILE}) if e.number == 1 else e.stream()))
    files = ["--csv", "a.csv", "--requests-csv", "r.csv", "--junit", "a.xml", "--markdown", "a.md"]
    items = [{"prompt": "a", "tags": {"kind": HOSTILE}}] * 2
    run = measure(benchlua, tmp_path, stub.url, *files, items=items, model=HOSTILE)
    cells = [
        cell for name in ("a.csv", "r.csv") for row in read_csv(tmp_path / name) for cell in row.values()
    ]
    assert {cell[:5] for cell in cells if "cmd" in cell} == {"'=cmd"}
    markdown, page = (tmp_path / "a.md").read_text(), (run.folder / "report.html").read_text()
    assert "&lt;img" in markdown and "&lt;img" in page
    assert not any(live in markdown for live in ("<img", "@team", "[a](b)"))
    assert "<img" not in page
    assert "\x1b" not in run.out + run.err + markdown + page + "".join(cells)


def test_every_report_names_the_proxy(benchlua, server, tmp_path):
    stub = server()
    flags = ["--markdown", "a.md"]
    run = measure(benchlua, tmp_path, stub.url, *flags, proxy=stub.url.replace("//", "//me:hunter22@"))
    for report in (run.out, (tmp_path / "a.md").read_text(), (run.folder / "report.html").read_text()):
        assert "hrough the proxy" in " ".join(report.split())
        assert "hunter22" not in report


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--json", "--csv", "-"], "both write to standard output"),
        (["--csv", "."], "name a file"),
        (["--junit", "scenario.lua/a.xml"], "is not a folder"),
        (["--metrics-listen", "http"], "write PORT or HOST:PORT"),
    ],
)
def test_an_impossible_output_is_refused_before_the_load(benchlua, scenario, server, flags, words):
    stub = server()
    assert words in benchlua("run", scenario(PLAIN), "--url", stub.url, *flags, expect=2).err
    assert not stub.requests


GPU = b'DCGM_FI_DEV_POWER_USAGE{gpu="0"} 250\nDCGM_FI_DEV_POWER_USAGE{gpu="1"} 150\n'


def test_scraped_figures_reach_thresholds_and_a_failing_scrape_warns(
    benchlua, mock, scenario, server, tmp_path
):
    exporter, broken = server(get=lambda e: e.reply(200, GPU)), server(get=lambda e: e.reply(500, b""))
    path = scenario("""return bl.scenario({ dataset = bl.datasets.random({ input_tokens = 20, output_tokens = 1 }),
      load = { concurrency = 4, requests = 8 }, scrape = { every = "50ms" },
      thresholds = { "server.gpu_power_w.mean < 500", "server.queue_length.max < 1" } })""")
    flags = [
        "--scrape",
        f"gpu={exporter.url}",
        "--scrape",
        f"broken={broken.url}",
        "--api-key",
        "made-up-key",
    ]
    url = mock("--capacity", 1, "--ttft", "100ms").url
    result = benchlua("run", path, "--url", url, *flags, "--out", "out", expect=(1, 4))
    thresholds = read_summary(tmp_path / "out")["thresholds"]
    assert [(t["value"], t["pass"]) for t in thresholds] == [(400, True), (3, False)]
    assert result.err.count("scraping broken failed: HTTP 500") == 1
    assert "GPU         power 400 W" in result.out and "queued (peak 3)" in result.out
    assert not any("Authorization" in seen.headers for seen in exporter.gets)
