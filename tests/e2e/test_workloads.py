"""Workloads, targets, stages, tags, costs, thresholds and baselines, on real runs."""

import base64
import hashlib
import hmac
import json

import pytest
from harness import ROOT, read_records, read_summary

ITEM = 'dataset = function(ctx) return { prompt = "Row " .. ctx.index, max_tokens = 2 } end'
EVEN = "arrivals = bl.arrivals.constant()"


@pytest.fixture
def run(benchlua, scenario, tmp_path):
    """Runs a scenario's fields. The result also has `summary` and `records`."""

    def start(fields, *flags, out="run", mock=True, expect=0):
        path = scenario(f"return bl.scenario({{ {fields} }})")
        result = benchlua("run", path, *(["--mock"] * mock), "--out", out, *flags, expect=expect)
        if (tmp_path / out).exists():
            result.summary, result.records = read_summary(tmp_path / out), read_records(tmp_path / out)
        return result

    return start


def sent_by(summary, key):
    return {value: group["requests"]["sent"] for value, group in summary["by_tag"][key].items()}


def test_workloads_run_at_once_each_with_its_own_target_and_slo(run, server):
    one, other = server(), server()
    result = run(
        f"""{ITEM}, targets = {{ one = {{ url = "{one.url}" }}, other = {{ url = "{other.url}" }} }},
        workloads = {{
          chat = {{ target = "one", load = {{ rate = 20, requests = 6, {EVEN} }}, slo = {{ e2el = "1m" }} }},
          batch = {{ target = "other", load = {{ concurrency = 2, requests = 9 }}, slo = {{ e2el = "1us" }} }},
        }}""",
        mock=False,
    )
    assert (len(one.requests), len(other.requests)) == (1 + 6, 1 + 9)
    assert sent_by(result.summary, "workload") == {"chat": 6, "batch": 9}
    assert sent_by(result.summary, "target") == {"one": 6, "other": 9}
    groups = result.summary["by_tag"]["workload"]
    assert (groups["chat"]["slo_attainment"], groups["batch"]["slo_attainment"]) == (1, 0)
    assert all(r["due_s"] < 0.01 for r in result.records if r["index"] == 1)


@pytest.mark.parametrize("flag", [("--rate", "3"), ("--url", "http://127.0.0.1:9")])
def test_an_ambiguous_flag_is_refused(run, flag):
    fields = f"""{ITEM}, load = {{ requests = 1 }}, targets = {{ a = {{}}, b = {{}} }},
        workloads = {{ a = {{}}, b = {{}} }}"""
    assert "is ambiguous" in run(fields, *flag, "--dry-run", mock=False, expect=2).err


def test_stages_ramps_and_rate_functions_are_read_by_stage(run):
    result = run(f"""{ITEM}, load = {{ {EVEN}, stages = {{
        {{ name = "prime", requests = 3, concurrency = 1, measure = false }},
        {{ name = "ramp", duration = 0.5, rate = {{ from = 0, to = 80 }} }},
        {{ name = "pause", duration = 0.2, rate = 0 }},
        {{ name = "wave", duration = 0.5, rate = function(s) return 40 + 20 * math.sin(4 * math.pi * s) end }},
        {{ name = "closed", requests = 5, concurrency = 2 }} }} }}""")
    sent = sent_by(result.summary, "stage")
    assert sent == {"ramp": pytest.approx(20, abs=1), "wave": pytest.approx(20, abs=1), "closed": 5}
    assert [r["index"] for r in result.records] == list(range(4, 4 + sum(sent.values())))
    due = {name: [r["due_s"] for r in result.records if r["tags"]["stage"] == name] for name in sent}
    assert min(due["wave"]) - max(due["ramp"]) >= 0.2
    assert due["ramp"][2] - due["ramp"][1] > 2 * (due["ramp"][-1] - due["ramp"][-2])


def test_users_who_hang_up_are_counted_apart(run):
    result = run("""load = { requests = 6 }, dataset = function(ctx)
        local kind = ({ "frames", "after", "stays" })[ctx.index % 3 + 1]
        local cancel = ({ frames = { frames = 3 }, after = { after = "100ms" } })[kind]
        return { prompt = "Hi", max_tokens = cancel and ctx.index > 1 and 2000 or 100,
          cancel = cancel, tags = { kind = kind } }
    end""")
    requests = result.summary["requests"]
    assert (requests["sent"], requests["ok"], requests["cancelled"], requests["failed"]) == (6, 2, 4, 0)
    assert result.summary["metrics"]["e2el_ms"]["count"] == 2
    assert result.summary["by_tag"]["kind"]["after"]["requests"]["cancelled"] == 2
    assert all(r["end_s"] - r["sent_s"] < 5 for r in result.records if r["cancelled"])


def test_figures_by_tag_add_up_and_give_the_cost(run):
    summary = run("""load = { requests = 6 }, cost_per_hour = 7.2, dataset = function(ctx)
        local long = ctx.index % 3 == 0
        return { prompt = "Hi", max_tokens = long and 10 or 2, tags = { size = long and "long" or "short" } }
    end""").summary
    sizes = summary["by_tag"]["size"]
    assert {name: group["tokens"]["output"] for name, group in sizes.items()} == {"long": 20, "short": 8}
    rates = [group["throughput"]["output_tokens_per_s"] for group in sizes.values()]
    assert sum(rates) == pytest.approx(summary["throughput"]["output_tokens_per_s"], rel=1e-4)
    spent = 7.2 * summary["duration_s"] / 3600
    assert summary["cost_per_m_output"] == pytest.approx(spent / 28e-6, rel=1e-4)
    assert summary["cost_per_m_total"] == pytest.approx(
        spent / (28 + summary["tokens"]["input"]) * 1e6, rel=1e-4
    )


def test_a_threshold_selects_by_several_tags(run):
    result = run(
        f"""{ITEM}, workloads = {{
          a = {{ load = {{ stages = {{ {{ name = "x", requests = 2 }}, {{ name = "y", requests = 3 }} }} }} }},
          b = {{ load = {{ stages = {{ {{ name = "y", requests = 4 }} }} }} }} }},
        thresholds = {{ "requests.ok{{workload=a,stage=y}} == 3", "ttft{{stage=y}}.p99.9 > 1h" }}""",
        expect=1,
    )
    assert [t["pass"] for t in result.summary["thresholds"]] == [True, False]


@pytest.mark.parametrize(
    ("threshold", "words"),
    [
        ("tttf.p99 < 1s", "did you mean ttft"),
        ("ttft < 1s", "name one figure"),
        ("ttft.p99 < 800", "write 800ms"),
        ("ttft.p99 < 5%", "no limit for"),
        ("error_rate < 5", "is a share"),
        ("ttft{stage=spike}.p99 < 1s", "no stage named spike"),
        ("goodput_per_s > 1", "needs an slo"),
        ("cost_per_m_output < 1", "needs cost_per_hour"),
        ("ttft.p99 < 1.1 * baseline", "--baseline"),
    ],
)
def test_a_senseless_threshold_is_refused_before_any_request(run, server, threshold, words):
    stub = server()
    fields = f'{ITEM}, load = {{ stages = {{ {{ name = "a", requests = 1 }} }} }}, thresholds = {{ "{threshold}" }}'
    assert words in run(fields, "--url", stub.url, mock=False, expect=2).err
    assert not stub.requests and not stub.gets


def test_a_baseline_sets_the_limit_and_is_kept_in_the_run(run, benchlua, tmp_path):
    plain = f"{ITEM}, load = {{ requests = 4 }}"
    summary = run(plain, out="old").summary
    summary["verdict"] = {"valid": True, "reasons": []}
    summary["metrics"]["ttft_ms"]["p50"] = 5
    (tmp_path / "kept.json").write_text(json.dumps(summary))
    gate = (
        plain
        + ', thresholds = { "ttft.p50 < 1.1 * baseline + 2ms", "tokens.output >= baseline", "requests.ok > baseline" }'
    )
    result = run(gate, "--baseline", "kept.json", expect=1)
    assert [(t["limit"], t["pass"]) for t in result.summary["thresholds"]] == [
        (7.5, False),
        (8, True),
        (4, False),
    ]
    assert "Against baseline" in result.out

    summary["verdict"] = {"valid": False, "reasons": ["The client slept."]}
    (tmp_path / "kept.json").write_text(json.dumps(summary))
    assert "cannot be trusted" in run(gate, "--baseline", "kept.json", out="next", expect=2).err
    benchlua("report", "run", expect=1)
    assert read_summary(tmp_path / "run") == result.summary


def test_the_helpers(run, server, tmp_path):
    (tmp_path / "key.txt").write_bytes(b"k\xff")
    (tmp_path / "rows.csv").write_text("id,text\n1,first\n2,second\n")
    stub = server()
    run(
        """load = { requests = 1 }, dataset = function()
          local rows, key = bl.rows("rows.csv"), bl.read("key.txt")
          return { prompt = "Hi", extra = bl.json.decode(bl.json.encode({ found = { rows:count(), rows:get(2).text,
            bl.base64(key), bl.hex(bl.sha256(key)), bl.hex(bl.hmac_sha256(key, "body")) } })) }
        end""",
        "--url",
        stub.url,
        mock=False,
    )
    digests = [hashlib.sha256(b"k\xff").hexdigest(), hmac.new(b"k\xff", b"body", "sha256").hexdigest()]
    assert stub.requests[-1].json["found"] == [2, "second", base64.b64encode(b"k\xff").decode(), *digests]


def test_lengths_are_exact_when_the_first_workload_tells_nothing_of_the_template(run):
    chat = 'a = { dataset = function() return { messages = { { role = "user", content = "Hi" } } } end }'
    exact = "b = { dataset = bl.datasets.random({ input_tokens = 40, output_tokens = 1 }) }"
    result = run(f"workloads = {{ {chat}, {exact} }}, load = {{ requests = 2 }}")
    assert [r["input_tokens"] for r in result.records if r["tags"]["workload"] == "b"] == [40, 40]


def test_one_wave_of_a_closed_loop_is_no_achieved_rate(run):
    result = run(f"{ITEM}, load = {{ requests = 4, concurrency = 4 }}")
    assert result.summary["load"]["achieved_per_s"] is None and "achieved" not in result.out


@pytest.mark.parametrize("made", ["random({ %s })", "prefix({ groups = 1, %s })", "sonnet({ %s })"])
def test_workloads_share_text_only_through_one_dataset(benchlua, scenario, made):
    dataset = "bl.datasets." + made % "input_tokens = 200, prefix_tokens = 100"
    path = scenario(f"""local one = {dataset} return bl.scenario({{ load = {{ requests = 1 }},
      workloads = {{ a = {{ dataset = one }}, b = {{ dataset = one }}, c = {{ dataset = {dataset} }} }} }})""")
    lines = benchlua("run", path, "--mock", "--dry-run").lines
    openings = {line["tags"]["workload"]: line["body"]["messages"][0]["content"][:30] for line in lines}
    assert openings["a"] == openings["b"] != openings["c"]


def test_meant_sharing_is_not_warned_of_but_a_repeated_run_is(run, mock):
    fields = "dataset = bl.datasets.prefix({ groups = 1, output_tokens = 1 }), load = { requests = 9, concurrency = 1 }"
    flags = ("--url", mock().url, "--salt", "same")
    first, second = (run(fields, *flags, mock=False, out=out).summary for out in "ab")
    assert first["cache_hit_rate"] > 0.4 and first["warnings"] == []
    assert "were cached" in second["warnings"][0]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (f"{ITEM}, load = {{ rate = 5, arrivals = bl.arrivals.trace() }}", "a trace has its own times"),
        ("dataset = bl.datasets.random, load = { requests = 1 }", "call it, as in bl.datasets.random({})"),
        (f"{ITEM}, load = {{ rate = 9, requests = 2, arrivals = bl.arrivals.poisson }}", "call it"),
        (f'{ITEM}, load = {{ requests = 1 }}, thresholds = {{ "error_rate < 1" }}', "1 means 100%"),
        (f'{ITEM}, load = {{ requests = 1 }}, thresholds = {{ "session_time.p50 < 1s" }}', "needs a session"),
    ],
)
def test_a_slip_is_refused(run, fields, words):
    assert words in run(fields, expect=2).err


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (
            'dataset = function() return { prompt = "a", max_token = 2 } end, load = { requests = 1 }',
            "`max_tokens`?",
        ),
        (
            f"{ITEM}, load = {{ requests = 30, rate = function(s) return s < 0.1 and 50 or 0 end }}",
            "stays at 0",
        ),
        (
            f'dataset = bl.datasets.trace({{ path = "{ROOT}/datasets/trace.jsonl" }}), load = {{ requests = 1 }}',
            "all at once",
        ),
        (
            f'dataset = bl.datasets.sharegpt({{ path = "{ROOT}/datasets/conversations.json", output_tokens = 4 }}),'
            " session = bl.conversation(), load = { requests = 1 }",
            "only first turns",
        ),
    ],
)
def test_a_likely_slip_is_warned_of(run, fields, words):
    assert words in "".join(run(fields).summary["warnings"])


def test_an_arrival_pattern_may_give_its_gaps_as_text(run):
    records = run(f'{ITEM}, load = {{ requests = 2, arrivals = function() return "50ms" end }}').records
    assert [record["due_s"] for record in records] == [0, 0.05]


@pytest.mark.parametrize(
    "fields",
    [
        f"dataset = bl.datasets.file({{ path = '{ROOT}/datasets/questions.jsonl',"
        " map = function() return { prompt = 'a', max_tokens = n } end })",
        f"{ITEM}, target = {{ extra = {{ max_tokens = n }} }}",
    ],
)
def test_runs_that_differ_in_a_map_or_in_extra_are_unlike(benchlua, scenario, tmp_path, fields):
    path = scenario(
        f'local n = bl.param("n", 1) return bl.scenario({{ {fields}, load = {{ requests = 1 }} }})'
    )
    for out, n in (("a", 1), ("b", 2), ("c", 1)):
        benchlua("run", path, "--mock", "-p", f"n={n}", "--out", out)
    a, b, c = (read_summary(tmp_path / out)["workload_hash"] for out in "abc")
    assert a == c != b


def test_sessions_that_all_start_at_once_show_no_rate(benchlua, tmp_path):
    flags = ("--mock", "--speed", 1000, "--scale", 0.02, "--out", "out")
    result = benchlua("replay", ROOT / "datasets/agents.jsonl", *flags, expect=(0, 4))
    load = read_summary(tmp_path / "out")["load"]
    assert (load["planned_per_s"], load["achieved_per_s"]) == (None, None) and "achieved" not in result.out


@pytest.mark.parametrize("target", ['backend = "anthropic"', "options = { hosted = true }"])
def test_an_ignore_eos_that_is_not_sent_forces_no_length(run, target):
    dataset = "dataset = bl.datasets.random({ input_tokens = 20, output_tokens = 2 })"
    (record,) = run(f"target = {{ {target} }}, {dataset}, load = {{ requests = 1 }}").records
    assert record["ok"] and not record.get("forced_length")
