"""How `benchlua replay` plays a graph: order, times, prompts, caches and replicas."""

import itertools
import json

import pytest
from harness import read_lines, read_records, read_summary
from recordings import call, growing, subagent, weka, write

FAST = ["--mock-option", "ttft=1ms", "--mock-option", "itl=0.1ms"]
TOOL = {"input_types": ["tool_result"]}
AGENT = weka(
    [
        call(0, [1, 2, 3], api_time=1),
        call(3, [1, 2, 3, 4, 5], api_time=1, think_time=2, **TOOL),
        subagent(5, [call(0, [20, 21], api_time=1), call(2, [20, 21, 22, 23], api_time=1, think_time=1)]),
        subagent(6, [call(6, [20, 30], out=200, api_time=3)]),
        call(13, [1, 2, 3, 4, 5, 6, 7], api_time=1, think_time=9, **TOOL),
        call(15, [1, 2, 40, 41], api_time=1, think_time=1),
    ]
)


@pytest.fixture
def replay(benchlua, tmp_path):
    def run(rows, *flags, url=None, **options):
        target = ["--url", url] if url else ["--mock", *FAST]
        result = benchlua(
            "replay", write(tmp_path / "t.jsonl", rows), *target, "--out", "r", *flags, **options
        )
        result.summary, result.records = read_summary(tmp_path / "r"), read_records(tmp_path / "r")
        result.by_node = {record["node"]: record for record in result.records}
        return result

    return run


def test_calls_wait_for_their_parents_and_then_for_their_delay(replay):
    result = replay([AGENT], "--speed", 100)
    expected = {
        "1": ([], 0, 212),
        "2": (["1"], 2, 340),
        "subagent1/1": (["2"], 1, 148),
        "subagent1/2": (["subagent1/1"], 1, 276),
        "subagent2/1": (["2"], 2, 148),
        "3": (["2", "subagent1/2", "subagent2/1"], 4, 468),
        "4": (["3"], 1, 276),
    }
    assert result.by_node.keys() == expected.keys()
    for node, (parents, delay_s, tokens) in expected.items():
        record = result.by_node[node]
        ready_s = max((result.by_node[parent]["end_s"] for parent in parents), default=0)
        assert (record["parents"], record["input_tokens"]) == (parents, tokens)
        assert record["due_s"] == pytest.approx(ready_s + delay_s / 100, abs=1e-5)
    summary = result.summary
    # Shared blocks: 3, 2, 1, 5 and 2. The template's few tokens are shared by all.
    assert summary["ideal_cache_hit_rate"] == pytest.approx(13 * 64 / 1868, abs=0.02)
    assert summary["cache_hit_rate"] == pytest.approx(summary["ideal_cache_hit_rate"], abs=0.05)
    assert not [warning for warning in summary["warnings"] if "cached" in warning]
    assert summary["by_tag"]["depth"].keys() == {"1", "2", "3-4", "5-8"}
    assert summary["by_tag"]["context"]["0-1k"]["requests"]["ok"] == 7
    parts = {name: summary["custom"][f"task_{name}_ms"]["mean"] for name in ("model", "tool", "waiting")}
    assert sum(parts.values()) == pytest.approx(summary["metrics"]["session_time_ms"]["mean"], abs=0.01)
    assert 70 - 0.01 <= parts["tool"] <= 80 + 0.01 and parts["waiting"] >= 10 - 0.01


def test_roles_alternate_and_equal_ids_give_equal_text(replay, server):
    stub = server()
    replay([AGENT], "--speed", 1000, "--tokenizer", "none", url=stub.url)
    sent = [seen.json["messages"] for seen in stub.requests if seen.json["max_tokens"] > 1]
    for messages in sent:
        assert [m["role"] for m in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
    first, second, *_, third, rewritten = sent
    assert (len(first), len(second), len(third), len(rewritten)) == (1, 3, 5, 3)
    assert first[0]["content"].startswith(second[0]["content"]) and third[:2] == second[:2]
    assert rewritten[0]["content"].split() == first[0]["content"].split()[:128]


@pytest.mark.parametrize(("scope", "ideal"), [("local", 0), ("global", 0.49)])
def test_ids_are_shared_within_their_scope_and_never_between_plays(replay, scope, ideal):
    rows = [weka([call(0, range(20))], name, scope) for name in "ab"]
    summary = replay(rows, "--concurrency", 1, "--requests", 4).summary
    assert summary["requests"]["ok"] == 4
    assert summary["cache_hit_rate"] == pytest.approx(ideal, abs=0.015)
    assert summary["ideal_cache_hit_rate"] == pytest.approx(ideal, abs=0.015)


def test_what_is_scaled_cut_or_left_out_is_counted(replay):
    rows = [weka([call(0, range(10), out=40), call(500, range(100), out=40), call(900, range(12), out=0)])]
    result = replay(rows, "--scale", 0.5, "--max-think", "10ms", "--max-context", 1000)
    assert [(r["node"], r["parents"], r["input_tokens"], r["output_tokens"]) for r in result.records] == [
        ("1", [], 330, 20),
        ("3", ["1"], 394, 1),
    ]
    warnings = "\n".join(result.summary["warnings"])
    for change in ("left out: longer than a context of 1000", "had their pause shortened", "ask for 1 token"):
        assert f"1 of 3 calls {change}" in warnings


def test_calls_beyond_the_servers_context_are_announced(replay):
    result = replay([growing("a", 2, 4, 20, 0)], "--mock-option", "max-context=1000", expect=None)
    assert "the longest call has 1,564 tokens, and the server takes 1,000" in result.err
    assert result.summary["custom"]["calls_not_played"]["sum"] == 1


def test_sessions_start_part_way_with_primed_caches(replay, tmp_path):
    rows = [growing(name, 12, 20, 2, 0) for name in "abcd"]
    result = replay(rows, "--concurrency", 4, "--part-way")
    firsts = [next(group) for _, group in itertools.groupby(result.records, lambda r: r["index"])]
    late = [record for record in firsts if record["node"] != "1"]
    primers = read_records(tmp_path / "r", "warmup")
    assert len(late) >= 2 and [[r["node"]] for r in primers] == [r["parents"] for r in late]
    assert all(record["cached_tokens"] > 0.85 * record["input_tokens"] for record in late)
    assert {record["output_tokens"] for record in primers} == {1}
    assert result.summary["requests"]["sent"] == sum(13 - int(record["node"]) for record in firsts)


def test_huge_openings_are_spread_out(replay):
    rows = [weka([call(0, [], out=1, tail=250_000)], name) for name in "abcd"]
    due_s = [record["due_s"] for record in replay(rows, "--mock-option", "cache-blocks=0").records]
    assert due_s == pytest.approx([0, 0, 0.025, 0.05])


def test_a_duration_cuts_sessions_without_failing_them(replay):
    summary = replay([growing("a", 3, 2, 1, 3600)], "--concurrency", 3, "--duration", 0.3).summary
    assert (summary["requests"]["ok"], summary["sessions"]["cancelled"], summary["sessions"]["failed"]) == (
        3,
        3,
        0,
    )


def test_a_rate_whose_sessions_outlast_the_run_is_no_steady_load(replay):
    summary = replay([growing("a", 3, 2, 1, 3600)], "--rate", 20, "--duration", 0.2).summary
    assert "never grew to what this rate would sustain" in " ".join(summary["warnings"])


def test_a_failed_call_ends_only_what_depends_on_it(replay, server):
    stub = server(lambda x: x.reply(500, {"error": "no"}) if x.json["max_tokens"] == 200 else x.stream())
    result = replay([AGENT], "--speed", 1000, url=stub.url, expect=None)
    assert result.by_node.keys() == {"1", "2", "subagent1/1", "subagent1/2", "subagent2/1"}
    assert result.summary["sessions"]["failed"] == 1


@pytest.mark.parametrize("affinity", [True, False])
def test_a_session_stays_on_one_replica_and_names_itself(replay, server, affinity):
    stubs = [server(), server()]
    rows = [growing(name, 4, 2, 1, 0) for name in "ab"]
    result = replay(rows, "-p", f"affinity={affinity}", url=",".join(stub.url for stub in stubs))
    places = {(record["index"], record["tags"]["replica"]) for record in result.records}
    assert len(places) == (2 if affinity else 4)
    assert all(f"\n{stub.url.removeprefix('http://')} " in result.out for stub in stubs)
    ids = [[s.headers["X-Session-ID"] for s in stub.requests if s.json["max_tokens"] > 1] for stub in stubs]
    assert [len(own) for own in ids] == [4, 4] and [len(set(own)) for own in ids] == [1, 1]
    assert ids[0] != ids[1] if affinity else ids[0][0] is None


def test_replicas_are_a_list_in_a_scenario(benchlua, scenario, server):
    stubs = [server(), server()]
    target = f'{{ url = {{ "{stubs[0].url}", "{stubs[1].url}" }}, session_header = "X-Route" }}'
    benchlua(
        "run",
        scenario(f'return bl.scenario({{ target = {target}, dataset = function() return "Hi" end }})'),
        "--requests",
        6,
    )
    assert [len({seen.headers["X-Route"] for seen in stub.requests}) for stub in stubs] == [4, 4]


def test_workers_and_studies_play_each_session_once(benchlua, tmp_path):
    path = write(tmp_path / "t.jsonl", [growing(name, 3, 8, 2, 0) for name in "abcd"])
    benchlua("replay", path, "--mock", *FAST, "--workers", 2, "--out", "w")
    assert read_summary(tmp_path / "w")["requests"]["ok"] == 12
    benchlua(
        "sweep",
        "--replay",
        path,
        "--mock",
        *FAST,
        "--over",
        "concurrency=1,2",
        "--requests",
        4,
        "--retries",
        0,
        "--out",
        "s",
        expect=(0, 4),
    )
    runs = [read_lines(lines) for lines in (tmp_path / "s").rglob("requests.jsonl")]
    assert len(runs) == 2
    for records in runs:
        assert sorted(r["input_tokens"] for r in records if "node" in r) == [532] * 4 + [660] * 4 + [788] * 4


def test_the_emitted_scenario_runs_from_another_folder(benchlua, tmp_path):
    write(tmp_path / "t.jsonl", [AGENT])
    (tmp_path / "saved").mkdir()
    (tmp_path / "saved/s.lua").write_text(
        benchlua("replay", "t.jsonl", "--speed", 1000, "--emit-scenario").out
    )
    benchlua("run", "saved/s.lua", "--mock", *FAST, "--out", "r")
    assert read_summary(tmp_path / "r")["requests"]["ok"] == 7


def test_a_dry_run_describes_the_recording(benchlua, tmp_path):
    words = " ".join(benchlua("replay", write(tmp_path / "t.jsonl", [AGENT]), "--dry-run").out.split())
    for part in (
        "WEKA",
        "1 session with 7 calls",
        "44.5% of input tokens",
        "input tokens 148.0 276.0",
        "think time (s) 1.00",
    ):
        assert part in words


@pytest.mark.parametrize(
    ("item", "warned"),
    [
        ('ctx:text(400, "shared") .. " " .. ctx:text(20)', False),
        (
            '{ messages = { { role = "user", content = ("a b "):rep(200) }, { role = "assistant", content = "c" }, '
            '{ role = "user", content = ctx:text(20) } } }',
            False,
        ),
        ('("a b "):rep(200) .. ctx:text(20, "shared")', True),
    ],
)
def test_only_accidental_sharing_draws_a_warning(benchlua, scenario, tmp_path, item, warned):
    path = scenario(f"return bl.scenario({{ dataset = function(ctx) return {item} end }})")
    benchlua("run", path, "--mock", *FAST, "--requests", 4, "--concurrency", 1, "--out", "r")
    summary = read_summary(tmp_path / "r")
    assert summary["cache_hit_rate"] > 0.5 and summary["ideal_cache_hit_rate"] is None
    assert ("were cached by the server" in json.dumps(summary["warnings"])) == warned
