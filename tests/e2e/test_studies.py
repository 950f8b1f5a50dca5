"""sweep, search, ab, compare and --repeat as commands. Their arithmetic is in tests/lua/studies_spec.lua."""

import csv
import json
import shutil
import signal
import threading
import time
from xml.etree import ElementTree

import pytest
from harness import read_lines, read_records, read_summary, wait_until
from study_runs import conduct, values_of

SMALL = """
local size, style = bl.param("size", 8), bl.param("style", "plain")
return bl.scenario({
  dataset = bl.datasets.random({ input_tokens = size, output_tokens = 1 }),
  load = { requests = 4 },
  thresholds = { %s },
})"""
# Slots that stand empty for a moment must be a small share of a closed loop.
SLOW_MOCK = ("--mock", "--mock-option", "ttft=150ms")


@pytest.fixture
def small(scenario):
    return lambda thresholds="": scenario(SMALL % thresholds)


@pytest.fixture
def study(benchlua, tmp_path):
    return lambda *args, out="study", **options: conduct(benchlua, tmp_path / out, *args, **options)


def run_json(folder, point):
    return json.loads((folder / point["dir"] / "run.json").read_text())


def test_a_sweep_runs_the_product_of_its_lists(study, small, tmp_path):
    over = ("--over", "size=8, 16", "--over", "concurrency=1,4")
    result = study(
        "sweep", small(), *SLOW_MOCK, *over, "--csv", "a.csv", "--markdown", "a.md", "--junit", "a.xml"
    )
    points, folder = result.study["points"], tmp_path / "study"
    assert [p["params"] for p in points] == [{"size": s, "concurrency": c} for s in (8, 16) for c in (1, 4)]
    for point in points:
        assert point["summary"] == read_summary(folder / point["dir"])
        assert point["summary"]["tokens"]["input"] == 4 * point["params"]["size"]
        assert point["summary"]["peak_concurrency"] <= point["params"]["concurrency"]
    assert len({run_json(folder, point)["salt"] for point in points}) == 4
    assert result.words.endswith(result.study["conclusion"]) and "Highest throughput" in result.words
    assert max(map(len, result.out.split("\n"))) <= 80
    with (tmp_path / "a.csv").open() as table:
        assert [row["size"] for row in csv.DictReader(table)] == ["8", "8", "16", "16"]
    assert len(ElementTree.parse(tmp_path / "a.xml").findall("testsuite")) == 4
    assert "Highest throughput" in (tmp_path / "a.md").read_text()


def test_a_sweep_goes_on_past_a_failed_threshold_and_exits_1(study, small):
    result = study("sweep", small('"input_tokens.max < 10"'), "--mock", "--over", "size=16,8", expect=1)
    assert [p["pass"] for p in result.study["points"]] == [False, True]
    assert "size=16 fails input_tokens.max < 10 (16 tokens)" in result.words


def test_values_of_any_kind_name_safe_folders(study, small):
    result = study("sweep", small(), "--mock", "--over", "style=../a b,<i>,7", "--over", "rate=inf")
    assert values_of(result.study, "style") == ["../a b", "<i>", "7"]
    assert values_of(result.study, "rate") == ["inf"] * 3
    assert not any("/" in p["dir"] or "<" in p["dir"] for p in result.study["points"])


def test_each_point_has_fresh_prompts_unless_told_not_to(benchlua, mock, scenario, tmp_path):
    """Field case F33."""
    rows = [json.dumps({"prompt": f"Row {i} " + "word " * 100, "max_tokens": 1}) for i in range(8)]
    (tmp_path / "rows.jsonl").write_text("\n".join(rows))
    path = scenario('return bl.scenario({ dataset = bl.datasets.file("rows.jsonl") })')
    command = ("sweep", path, "--over", "concurrency=1,4,8", "--url", mock().url)
    fresh = benchlua(*command, "--out", "fresh")
    assert [p["summary"]["tokens"]["cached"] for p in read_summary(tmp_path / "fresh")["points"]] == [0, 0, 0]
    assert "cached" not in fresh.out

    same = benchlua(*command, "--same-prompts", "--out", "same")
    shares = [p["summary"]["cache_hit_rate"] for p in read_summary(tmp_path / "same")["points"]]
    assert shares[0] == 0 and min(shares[1:]) > 0.8
    assert "Run 2 (and 1 more)" in same.out and "were cached by the server" in " ".join(same.out.split())


def test_a_salt_makes_a_study_repeatable_and_its_points_still_differ(benchlua, small):
    def prompts():
        lines = benchlua(
            "sweep", small(), "--mock", "--over", "concurrency=1,2", "--salt", "s", "--dry-run"
        ).lines
        return [line["body"]["messages"][0]["content"] for line in lines]

    first = prompts()
    assert len(set(first)) == 8 and prompts() == first


def test_repeats_have_new_seeds_and_an_interval(study, small):
    result = study("run", small(), "--mock", "--repeat", "3", "--seed", "5")
    assert [p["seed"] for p in result.study["points"]] == [5, 6, 7]
    medians = [p["summary"]["metrics"]["ttft_ms"]["p50"] for p in result.study["points"]]
    row = result.study["spread"][0]
    mean = sum(medians) / 3
    margin = 4.302653 * (sum((m - mean) ** 2 for m in medians) / 2 / 3) ** 0.5
    assert (row["figure"], row["runs"]) == ("ttft.p50", 3)
    assert (row["mean"], row["high"]) == pytest.approx((mean, mean + margin), rel=1e-5)
    assert "95% interval" in result.out and max(map(len, result.out.split("\n"))) <= 80


def test_a_search_finds_the_last_whole_value_and_confirms_it_on_a_new_seed(study, small):
    result = study("search", small('"input_tokens.p99 <= 13"'), "--mock", "--over", "size=4..64")
    best, last = result.study["best"], result.study["points"][-1]
    assert (best["value"], best["fails_at"], best["dir"]) == (13, 14, last["dir"])
    assert (last["confirms"], last["seed"], last["params"]) == (True, 1, {"size": 13})
    assert "highest size that meets the SLO: 13; 14 fails input_tokens.p99 <= 13" in result.words
    assert "needs 459 samples" in result.words


def test_a_search_whose_low_end_fails_has_no_answer(study, small):
    result = study("search", small('"input_tokens.max < 2"'), "--mock", "--over", "size=4..64", expect=1)
    assert result.study["best"]["value"] is None and len(result.study["points"]) == 1
    assert "lower LOW" in result.words


def test_a_search_whose_high_end_passes_says_so(study, small):
    result = study("search", small(), *SLOW_MOCK, "--over", "concurrency=2..3")
    assert result.study["best"]["value"] == 3 and "raise HIGH" in result.words


def test_errors_fail_a_point_of_a_search(study, small):
    flaky = ("--mock", "--mock-option", "fault=500=50%", "--mock-option", "fault-skip=1", "--requests", "40")
    result = study("search", small(), *flaky, "--over", "size=4..8", expect=(1, 3))
    assert result.study["points"][0]["why"].endswith("% errors")


# The script dawdles between two turns, so the second one leaves 150 ms late, and the run is INVALID.
DAWDLING = """return bl.scenario({ load = { requests = 2, concurrency = 1 }, thresholds = { "%s" },
  mock = { ttft = bl.param("ttft", "5ms") }, dataset = function() return { prompt = "a", max_tokens = 1 } end,
  session = function(ctx) ctx:send("a", { max_tokens = 1 }) os.execute("sleep 0.15") ctx:send("b", { max_tokens = 1 }) end })"""


@pytest.mark.parametrize(
    ("threshold", "code"), [("ttft.p99 < 60s", 0), ("input_tokens.max < 1", 1), ("ttft_due.max < 100ms", 4)]
)
def test_a_threshold_stands_if_noise_cannot_have_changed_it(benchlua, scenario, tmp_path, threshold, code):
    result = benchlua("run", scenario(DAWDLING % threshold), "--mock", "--out", "run", expect=code)
    summary = read_summary(tmp_path / "run")
    assert (summary["verdict"]["valid"], summary["thresholds"][0]["settled"]) == (False, code != 4)
    assert ("cannot have changed" in " ".join(result.out.split())) == (code != 4)
    benchlua("report", "run", expect=code)
    assert read_summary(tmp_path / "run") == summary
    benchlua("report", "run", "--strict", expect=4)


def test_a_run_that_stays_spoiled_ends_a_search_after_its_retries(benchlua, scenario, tmp_path):
    command = ("search", scenario(DAWDLING % "ttft_due.max < 100ms"), "--mock", "--over", "concurrency=1..2")
    result = benchlua(*command, "--retries", "1", "--out", "s", expect=4)
    study = read_summary(tmp_path / "s")
    assert (len(study["points"]), study["best"]["value"], study["complete"]) == (1, None, False)
    assert "is INVALID" in result.err and "--resume s" in result.err
    assert len(list((tmp_path / "s").glob("001-*"))) == 2
    benchlua("report", "s", expect=4)
    benchlua(*command, "--retries", "0", "--resume", "s", expect=4)
    assert len(list((tmp_path / "s").glob("001-*"))) == 3


def test_a_search_goes_on_through_noise_that_changes_nothing_unless_strict(study, scenario):
    command = ("search", scenario(DAWDLING % "ttft.p99 < 60s"), "--mock", "--over", "concurrency=1..2")
    result = study(*command)
    assert result.study["best"]["value"] == 2 and "runs are INVALID" in result.words
    assert not study(*command, "--strict", "--retries", "0", out="strict", expect=4).study["complete"]


def test_a_search_needs_no_range_and_answers_with_what_was_served(study, scenario):
    path = scenario("""return bl.scenario({ mock = { capacity = 2, ttft = "20ms" },
      dataset = bl.datasets.random({ input_tokens = 8, output_tokens = 1 }), thresholds = { "ttft.p50 < 60s" },
      load = { rate = 60, requests = 40, arrivals = bl.arrivals.constant() } })""")
    result = study("search", path, "--mock", "--over", "rate", "--precision", "30%", "--max-length", "4")
    assert values_of(result.study, "rate")[0] == 60 and 15 <= result.study["best"]["value"] <= 100 * 1.3


def test_a_run_too_short_to_tell_is_made_longer(study, small):
    flags = ("--over", "rate=400..800", "--precision", "99%", "--max-length", "4")
    points = study("search", small(), *SLOW_MOCK, *flags).study["points"]
    assert [(p.get("length"), p["summary"]["requests"]["sent"]) for p in points[:2]] == [(None, 4), (4, 16)]


def test_a_sweep_over_a_cap_says_when_the_rate_set_the_load(study, benchlua):
    benchlua("new", "first.lua")
    command = ("sweep", "first.lua", "--mock", "--over", "concurrency=4,8", "--requests", "3")
    quick = ("--mock-option", "itl=1ms")
    words = study(*command, *quick).words
    assert "not the cap on concurrency, set the load at concurrency=4, 8: add --rate inf" in words
    assert "Highest" not in words
    lifted = study(*command, *quick, "--rate", "inf", out="lifted").words
    assert "Highest throughput" in lifted and "fewer requests than the cap" in lifted


def test_refusing_requests_passes_no_latency_gate(benchlua, small):
    refusing = (
        "--mock",
        "--mock-option",
        "fault=429=84%",
        "--mock-option",
        "fault-skip=2",
        "--requests",
        "50",
    )
    result = benchlua("run", small('"ttft.p50 < 60s"'), *refusing, expect=1)
    assert "falls among failed" in " ".join(result.out.split())
    benchlua("run", small('"ttft.p50 < 60s", "error_rate < 99%"'), *refusing)


def test_empty_replies_are_neither_capacity_nor_speed(study, small, server):
    def shedding(exchange):
        # A run is its probe, which gets an answer, and six requests.
        if exchange.number % 7 in (3, 4, 5):
            return exchange.stream(pieces=(), usage=False)
        return exchange.stream(pieces=("a",))

    whole = server(lambda exchange: exchange.stream(pieces=("a",), first=0.2))
    compared = study(
        "ab", small(), whole.url, server(shedding).url, "--pairs", "2", "--requests", "6", expect=(0, 1)
    )
    assert "better" not in compared.study["conclusion"] and "of requests failed, most often" in compared.words
    assert "improvement" not in {row["verdict"] for row in compared.study["differences"]}
    searched = study(
        "search",
        small(),
        "--url",
        server(shedding).url,
        "--over",
        "size=8..16",
        "--requests",
        "6",
        out="s",
        expect=1,
    )
    assert searched.study["best"]["value"] is None and searched.study["best"]["why"].endswith("% errors")


def test_a_live_study_has_one_writer(benchlua, spawn, small, server):
    release = threading.Event()
    stub = server(lambda exchange: release.wait(60) and exchange.stream())
    command = ("sweep", small(), "--url", stub.url, "--over", "size=8,9")
    process = spawn(*command, "--resume", "s")
    wait_until(lambda: stub.requests)
    for second in ((*command, "--resume", "s"), (*command, "--out", "s"), ("report", "s")):
        assert "s is in use by another benchlua" in benchlua(*second, expect=2).err
    assert len(stub.requests) == 1
    process.kill()
    process.wait()
    release.set()
    benchlua(*command, "--resume", "s")


def test_ab_runs_pairs_in_abba_order_and_finds_a_regression(study, small, mock, tmp_path):
    fast, slow = mock("--ttft", "5ms"), mock("--ttft", "200ms")
    result = study("ab", small(), fast.url, slow.url, "--figure", "ttft.p50", "--junit", "a.xml", expect=1)
    points = result.study["points"]
    assert "".join(p["side"] for p in points) == "abbaabbaabba"
    assert [p["seed"] for p in points] == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    for point in points:
        target = run_json(tmp_path / "study", point)["scenario"]["targets"]["default"]
        assert target["url"] == {"a": fast, "b": slow}[point["side"]].url
    assert [(d["figure"], d["verdict"]) for d in result.study["differences"]] == [("ttft.p50", "regression")]
    assert ElementTree.parse(tmp_path / "a.xml").getroot().get("failures") == "1"
    assert max(map(len, result.out.split("\n"))) <= 80


def test_the_sides_of_ab_may_be_parameters_or_mocks(study, small):
    sized = study("ab", small(), "size=8", "size=16", "--mock", "--pairs", "2", "--figure", "tokens.input")
    assert (sized.study["differences"][0]["a"], sized.study["differences"][0]["b"]) == (32, 64)
    mocked = study("ab", small(), "mock", "mock:model=other", "--repeat", "2", out="m", expect=(0, 1))
    assert mocked.study["mock"] and "A has mock, and B has other" in mocked.words


def test_no_output_of_a_study_holds_a_secret(benchlua, small, mock, tmp_path):
    url = mock().url.replace("//", "//me:made-up-password@")
    result = benchlua(
        "ab", small(), url, url, "--pairs", "2", "-H", "X-Key: made-up-key", "--out", "s", expect=(0, 1)
    )
    written = "".join(path.read_text() for path in (tmp_path / "s").rglob("*") if path.is_file())
    assert "study.json" in [path.name for path in (tmp_path / "s").iterdir()]
    assert "made-up-password" not in written + result.out + result.err
    assert "made-up-key" not in written + result.out + result.err


def single_run(benchlua, name, *args):
    benchlua("run", *args, "--mock", "--out", name)


def test_compare_bootstraps_two_single_runs_and_says_that_it_is_weaker(benchlua, small, tmp_path):
    load = (small(), "--requests", "40", "--concurrency", "40", "--rate", "200")
    single_run(benchlua, "old", *load, "--mock-option", "ttft=10ms")
    single_run(benchlua, "new", *load, "--mock-option", "ttft=300ms")
    result = benchlua("compare", "old", "new", "--figure", "ttft.p50", "--out", "c", expect=1)
    assert "weaker evidence" in result.out and "Regression" in result.out
    assert benchlua("report", "c", expect=1).out == result.out
    back = json.loads(benchlua("compare", "new", "old", "--figure", "ttft.p50", "--json").out)
    assert (back["method"], back["differences"][0]["verdict"]) == ("bootstrap", "improvement")
    assert "Nothing was compared" in benchlua("compare", "old", "new", "--figure", "custom.x", expect=2).out


def test_compare_pairs_repeats_by_seed_and_reads_a_lone_summary(study, benchlua, small, tmp_path):
    study("run", small(), "--mock", "--repeat", "2", out="old")
    study("run", small(), "--mock", "--repeat", "2", "--seed", "9", out="new")
    shutil.copy(tmp_path / "old/summary.json", tmp_path / "kept.json")
    same = json.loads(benchlua("compare", "kept.json", "old", "--json", "--out", "c").out)
    assert same["method"] == "paired" and {d["verdict"] for d in same["differences"]} == {"same"}
    assert json.loads(benchlua("compare", "old", "new", "--json", expect=(0, 1)).out)["method"] == "runs"


@pytest.mark.parametrize(
    "change",
    [
        ("think = 0", "think = 0.001"),
        ("constant()", "poisson()"),
        ("return 100", "return 101"),
        ("input_tokens = 8", "input_tokens = 9"),
    ],
)
def test_compare_refuses_unlike_workloads(benchlua, scenario, change):
    source = """return bl.scenario({ dataset = bl.datasets.random({ input_tokens = 8, output_tokens = 1 }),
        session = bl.conversation({ think = 0 }),
        load = { requests = 2, arrivals = bl.arrivals.constant(),
          rate = function() return 100 end } })"""
    single_run(benchlua, "old", scenario(source))
    single_run(benchlua, "new", scenario(source.replace(*change)))
    assert "unlike workloads" in benchlua("compare", "old", "new", expect=2).err
    assert "workloads are unlike" in benchlua("compare", "old", "new", "--allow-unlike").out


def test_a_figure_that_one_summary_was_not_made_for_is_no_difference(benchlua, small, tmp_path):
    single_run(benchlua, "gated", small('"input_tokens.p99.9 < 100"'))
    single_run(benchlua, "plain", small())
    assert "p99.9" not in benchlua("compare", "gated", "plain").out.split("verdict")[1]
    asked = ("--figure", "input_tokens.p99.9", "--json")
    assert json.loads(benchlua("compare", "gated", "plain", *asked).out)["differences"][0]["change"] == 0
    shutil.copy(tmp_path / "plain/summary.json", tmp_path / "kept.json")
    assert "was not made for" in benchlua("compare", "gated", "kept.json", *asked, expect=2).err


def test_compare_refuses_an_invalid_run(benchlua, small, tmp_path):
    single_run(benchlua, "old", small())
    summary = {**read_summary(tmp_path / "old"), "verdict": {"valid": False, "reasons": ["It slept."]}}
    (tmp_path / "bad.json").write_text(json.dumps(summary))
    assert "bad.json is INVALID. It slept." in benchlua("compare", "old", "bad.json", expect=4).err


def test_a_damaged_summary_is_refused_in_plain_words(benchlua, small, tmp_path):
    benchlua("run", small(), "--mock", "--out", "old")
    for damage in ({"load": None}, {"thresholds": [{"figure": "x"}]}, {"targets": "x"}, {"warnings": "x"}):
        (tmp_path / "bad.json").write_text(json.dumps({**read_summary(tmp_path / "old"), **damage}))
        assert "bad.json holds no results" in benchlua("compare", "bad.json", "old", expect=2).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_study_keeps_its_points_and_resumes(
    study, benchlua, spawn, small, server, tmp_path, number
):
    hanging = [True]

    def answer(exchange):
        long = len(exchange.json["messages"][0]["content"].split()) > 100
        asked = sum(len(r.body) > 500 for r in exchange.server.requests)
        while long and asked > 1 and hanging[0]:
            time.sleep(0.02)
        exchange.stream()

    stub, folder = server(answer), tmp_path / "study"
    command = ("sweep", small(), "--url", stub.url, "--over", "size=20,200,30")
    process = spawn(*command, "--out", folder)
    wait_until(lambda: sum(len(r.body) > 500 for r in stub.requests) > 1)
    process.send_signal(number)
    out, _ = process.communicate(timeout=60)
    hanging[0] = False
    if number == signal.SIGINT:
        assert process.returncode == 130 and "Unfinished: 1 of 3 runs" in out
    partial = read_summary(folder)
    assert (partial["complete"], values_of(partial, "size")) == (False, [20])
    assert "Unfinished" in benchlua("report", folder, expect=1).out

    assert "--resume" in benchlua(*command, "--out", folder, expect=2).err
    assert "another --over" in benchlua(*command[:-1], "size=20,30", "--resume", folder, expect=2).err
    assert "another -p" in benchlua(*command, "-p", "style=x", "--resume", folder, expect=2).err
    resumed = study(*command).study
    assert (resumed["complete"], values_of(resumed, "size")) == (True, [20, 200, 30])
    assert resumed["points"][0] == partial["points"][0]
    assert (folder / "002-size=200.try-1/run.json").exists()


def test_resume_finds_the_latest_such_study_and_repeats_nothing(study, benchlua, small, server):
    stub = server()
    command = ("sweep", small(), "--url", stub.url, "--over", "size=20,30")
    assert "holds no study" in benchlua(*command, "--resume", expect=2).err
    first = study(*command, out="results/20300101-000000-scenario-sweep")
    sent = len(stub.requests)
    assert benchlua(*command, "--resume").out == first.out and len(stub.requests) == sent


def test_report_rebuilds_a_study_from_its_runs(study, benchlua, small, tmp_path):
    first, folder = (
        study("search", small('"input_tokens.max < 6"'), "--mock", "--over", "size=4..8"),
        tmp_path / "study",
    )
    for path in [*folder.rglob("summary.json"), *folder.rglob("report.html")]:
        path.unlink()
    assert benchlua("report", folder, "--x", "size", "--y", "e2el.p95", "--csv", "a.csv").out == first.out
    assert read_summary(folder) == first.study
    assert "E2EL p95 against size" in (folder / "report.html").read_text()
    assert (folder / first.study["best"]["dir"] / "report.html").exists()
    shutil.rmtree(folder / first.study["points"][0]["dir"])
    assert benchlua("report", folder).out == first.out
    (folder / "study.json").write_text('{ "format": 1, "plan": { "kind": "search" } }')
    assert "study.json is damaged" in benchlua("report", folder, expect=2).err


def test_report_exports_a_run(benchlua, small, tmp_path):
    benchlua("run", small(), "--mock", "--out", "run")
    rows = list(csv.DictReader(benchlua("report", "run", "--requests-csv", "-").out.splitlines()))
    assert len(rows) == len(read_records(tmp_path / "run", None)) == 5
    assert json.loads(benchlua("report", "run", "--json").out) == read_summary(tmp_path / "run")


def test_workers_get_each_points_values(benchlua, small, tmp_path):
    benchlua("sweep", small(), "--mock", "--over", "size=8,16", "--workers", "2", "--out", "s")
    study = read_summary(tmp_path / "s")
    assert [p["summary"]["tokens"]["input"] for p in study["points"]] == [32, 64]
    assert len(read_lines(tmp_path / "s" / study["points"][1]["dir"] / "shard-1/requests.jsonl")) >= 2
    benchlua("report", "s")
    assert read_summary(tmp_path / "s") == study


def test_a_server_that_is_down_leaves_no_folder(benchlua, small, server, tmp_path):
    gone = server()
    gone.stop()
    benchlua("sweep", small(), "--url", gone.url, "--over", "size=8,16", "--out", "s", expect=3)
    assert not (tmp_path / "s").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sweep", "--over"),
        ("sweep --over size", "a name and its values"),
        ("sweep --over sise=1,2", "did you mean `size`"),
        ("sweep --over size=8,big", "must be a number"),
        ("sweep --over size=8,0", "input_tokens"),
        ("sweep --over size=8,,9", "a value is missing"),
        ("sweep --over size=8,8.0", "twice"),
        ("sweep --over size=8 --over size=9", "twice"),
        ("sweep --over size=1..8", "is a range"),
        ("sweep --over concurrency=1,1.5", "whole number"),
        ("sweep --over rate=1,nan", "above 0"),
        ("sweep --over rate=1,2 --rate 3", "both varied and set"),
        ("sweep --over size=8,9 --y nonsense", "no figure named"),
        ("sweep --over size=8,9 --shard 0/2", "--workers"),
        ("search --over rate=1,2", "a name and a range"),
        ("search --over rate=8..2", "HIGH above LOW"),
        ("search --over rate=1..inf", "finite numbers"),
        ("search --over style=a..b", "finite numbers"),
        ("search --over rate=1..8 --precision 5", "such as 5%"),
        ("search --over size", "a name and a range"),
        ("search --over rate --max-length 0", "1 or more"),
        ("sweep --over size=8,9 --retries 1.5", "whole number"),
        ("run --retries 2", "needs --repeat"),
        ("ab mock mock", "two servers"),
        ("ab size=8 size=9 --pairs 1", "2 or more"),
        ("ab size=8 size=9 --tolerance lots", "such as 5%"),
        ("ab size=8 size=9 --figure ttft", "name one figure"),
        ("run --resume", "needs --repeat"),
    ],
)
def test_a_bad_study_is_refused_before_any_request(benchlua, small, server, tmp_path, words, message):
    stub, (command, *flags) = server(), words.split()
    assert message in benchlua(command, small(), "--url", stub.url, *flags, expect=2).err
    assert not stub.requests and not (tmp_path / "results").exists()
