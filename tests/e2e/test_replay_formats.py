"""Each format of `benchlua replay` becomes the right graph, and a broken one is named by file and line."""

import gzip
import json

import pytest
from harness import ROOT, read_records, read_summary
from recordings import call, growing, weka, write

FIXTURES = ROOT / "tests/fixtures/replay"
FAST = ["--mock", "--mock-option", "ttft=1ms", "--mock-option", "itl=0.1ms"]
SPEED = 200
SPANS = {(1, "a"): ([], 0), (1, "b"): ([], 1), (1, "c"): (["a", "b"], 2)}
# (session, node): (parents, seconds after the last of them, and input tokens if the recording gives them)
GRAPHS = {
    "weka.jsonl": {
        (1, "1"): ([], 0, 148),
        (1, "subagent1/1"): (["1"], 1, 84),
        (1, "subagent2/1"): (["1"], 1, 84),
        (1, "2"): (["1", "subagent1/1"], 1, 276),
        (1, "3"): (["2", "subagent2/1"], 1, 340),
    },
    "tracelab.jsonl": {(1, "0"): ([], 0, 300), (1, "1"): (["0"], 3, 400)},
    "bailian.jsonl": {(1, "7"): ([], 0, 60), (2, "8"): ([], 1, 64), (1, "9"): (["7"], None, 100)},
    "mooncake.jsonl": {
        (1, "1"): ([], 0, 600),
        (1, "2"): (["1"], 2, 1100),
        (2, "1"): ([], 1, 100),
        (2, "2"): (["1"], 1, 180),
    },
    "multi_turn.jsonl": {(1, "s/1"): ([], 0), (1, "s/2"): (["s/1"], 2)},
    "dag.jsonl": {
        (1, "root/1"): ([], 0),
        (1, "find/1"): (["root/1"], 0),
        (1, "slow/1"): (["root/1"], 0),
        (1, "root/2"): (["find/1", "root/1"], 1),
        (1, "root/3"): (["root/2", "slow/1"], 0),
        (1, "left/1"): (["root/3"], 0),
    },
    "mlperf.jsonl": {(1, "1"): ([], 0), (1, "3"): (["1"], 2)},
    "otel.json": SPANS,
    "otlp.jsonl": SPANS,
    "log.jsonl": {(1, "1"): ([], 0), (2, "1"): ([], 1), (1, "2"): (["1"], None)},
}


@pytest.fixture
def sent(benchlua, server):
    """The bodies of a replay, after the probe's."""

    def run(path, *flags):
        stub = server()
        benchlua("replay", FIXTURES / path, "--url", stub.url, "--speed", 1000, "--concurrency", 1, *flags)
        return [seen.json for seen in stub.requests[1:]]

    return run


def contents(body):
    return [message["content"] for message in body["messages"]]


@pytest.mark.parametrize("name", GRAPHS)
def test_a_format_is_recognised_and_gives_its_graph(benchlua, tmp_path, name):
    (tmp_path / "saved").write_bytes(gzip.compress((FIXTURES / name).read_bytes()))
    benchlua("replay", "saved", *FAST, "--speed", SPEED, "--out", "r")
    records = {(r["session"], r["node"]): r for r in read_records(tmp_path / "r")}
    assert records.keys() == GRAPHS[name].keys()
    for (session, node), (parents, delay_s, *tokens) in GRAPHS[name].items():
        record = records[session, node]
        assert record["ok"] and sorted(record["parents"]) == parents
        assert tokens in ([], [record["input_tokens"]])
        ready_s = max((records[session, parent]["end_s"] for parent in parents), default=0)
        if delay_s is None:  # it keeps its recorded time, unless its parent is still running
            due_s = max(ready_s, (2 if "bailian" in name else 3) / SPEED)
        else:
            due_s = ready_s + delay_s / SPEED
        assert record["due_s"] == pytest.approx(due_s, abs=1e-5)


@pytest.mark.parametrize("name", ["otel.json", "otlp.jsonl"])
def test_a_live_reply_replaces_the_recorded_one(sent, name):
    assert contents(sent(name)[-1]) == ["Name a river.", "a b c", "How long is it?"]


def test_a_fork_inherits_the_history_and_a_spawn_does_not(sent):
    bodies = {contents(body)[-1]: contents(body) for body in sent("dag.jsonl")}
    assert bodies["Find it."] == ["Find it."]
    assert bodies["Why?"] == ["Plan.", "a b c", "Go on.", "a b c", "Sum up.", "a b c", "Why?"]


def test_a_tools_result_follows_its_recorded_call(sent):
    body = sent("mlperf.jsonl")[1]
    assert [m["role"] for m in body["messages"]] == ["system", "user", "assistant", "tool"] and body["tools"]
    assert body["messages"][2]["tool_calls"][0]["id"] == body["messages"][3]["tool_call_id"]


def test_logged_bodies_go_as_they_are_and_a_second_play_gets_a_new_prefix(sent):
    first, third, second, again, _ = sent("log.jsonl", "--requests", 3)
    logged = json.loads((FIXTURES / "log.jsonl").read_text().split("\n")[1])["request"]
    assert first == {**logged, "model": "stub", "stream": True, "stream_options": {"include_usage": True}}
    assert contents(third) + contents(second) == ["Third.", "Second."]
    assert contents(again)[0].endswith(" First.")
    assert sent("log.jsonl", "--keep-model")[0]["model"] == "prod"


def test_flags_name_the_fields_of_a_log(benchlua, tmp_path):
    rows = [{"when": 1767607200000 + ms, "who": "x", "http": {"in": {"prompt": "Hi"}}} for ms in (0, 30)]
    flags = ["--body-field", "http.in", "--time-field", "when", "--session-field", "who"]
    benchlua("replay", write(tmp_path / "log", rows), *FAST, *flags, "--out", "r")
    first, second = read_records(tmp_path / "r")
    assert second["parents"] == ["1"] and second["due_s"] == pytest.approx(
        max(0.03, first["end_s"]), abs=1e-5
    )


@pytest.mark.parametrize("flag", ["--body-field", "--time-field", "--session-field"])
def test_a_named_field_that_no_row_has_is_refused(benchlua, tmp_path, flag):
    rows = [{"ts": 1, "request": {"prompt": "Hi"}}, {"ts": 2, "request": {"prompt": "Hi"}, "user": "a"}]
    command = ("replay", write(tmp_path / "log", rows), "--mock", "--dry-run")
    said = benchlua(*command, flag, "usr", expect=2).err
    assert f"`usr`, which {flag}" in said and "The rows have: request, request.prompt, ts, user" in said
    benchlua(*command, "--session-field", "user")
    assert "are for a log" in benchlua(*command, flag, "ts", "--trace-format", "weka", expect=2).err


def test_long_lists_of_ids_are_read_like_short_ones(benchlua, tmp_path):
    """They take a faster way, on which a list is compared with the one before."""
    lists = [
        range(2000),
        range(2100),
        [*range(2099), 9000],
        [*range(700), *range(5000, 6000)],
        range(2200),
        [7],
    ]
    rows = [weka([call(t, ids, tail=0) for t, ids in enumerate(lists)])] * 22
    (tmp_path / "folder").mkdir()
    for i, row in enumerate(rows * 2):
        (tmp_path / f"folder/{i}.json").write_text(json.dumps(row, indent=i % 2 or None))
    reuse = (2000 + 2099 + 700 + 2100) / sum(map(len, lists))
    assert f"{reuse:.1%} of input tokens" in benchlua("replay", "folder", "--dry-run").out


def bailian(chat_id, parent):
    return {
        "chat_id": chat_id,
        "parent_chat_id": parent,
        "timestamp": 0,
        "input_length": 9,
        "output_length": 1,
    }


def conversation(name, *spawns):
    return {"session_id": name, "turns": [{"text": "Hi", "spawns": spawns}]}


LOGGED = {"time": 5, "body": {"messages": [{"role": "user", "content": "Hi"}]}}
BROKEN = [
    ([bailian(1, -1), bailian(2, 7)], "call 2 has the parent 7, which is missing"),
    ([bailian(1, -1), bailian(2, 3), bailian(3, 2)], "cycle"),
    ([bailian(1, -1), bailian(1, -1)], "two calls"),
    ([bailian(1, -1), {**bailian(2, 1), "input_length": -4}], "input_tokens must be a whole number"),
    ([conversation("a"), conversation("b", "c")], "conversation c, which is missing"),
    ([conversation("a", "b"), conversation("b", "a")], "cycle"),
    (
        [growing("a", 1, 1, 1, 0), weka([{"t": 0, "in": "many", "out": 1}])],
        '`in` must be a number, not "many"',
    ),
    ([growing("a", 1, 1, 1, 0), weka([{**call(0, range(9)), "in": 100}])], "9 hash ids are too many"),
    ([growing("a", 1, 1, 1, 0), [1]], "`requests` is missing"),
    ([LOGGED, {**LOGGED, "time": "noon"}], "the time `noon`"),
    ([LOGGED, {**LOGGED, "body": '{"messages": ['}], "`body` is not JSON"),
    ([LOGGED, {"body": LOGGED["body"]}], "--time-field"),
]


@pytest.mark.parametrize(("rows", "words"), BROKEN, ids=[words for _, words in BROKEN])
def test_a_broken_row_is_named_before_any_load(benchlua, server, tmp_path, rows, words):
    stub = server()
    result = benchlua("replay", write(tmp_path / "t.jsonl", rows), "--url", stub.url, expect=2)
    assert "t.jsonl:2: " in result.err and words in result.err and not stub.requests


def test_a_format_of_ones_own(benchlua, scenario, tmp_path):
    write(tmp_path / "t.jsonl", [{"job": 1, "step": "b", "after": ["a"]}, {"job": 1, "step": "a"}])
    path = scenario("""
        local format = { keys = function(row) return row.job end, read = function(entries)
          local calls = {}
          for i, entry in ipairs(entries) do
            calls[i] = { id = entry:row().step, parents = entry:row().after, input_tokens = 50, output_tokens = 2 }
          end
          return { calls = calls }
        end }
        function format.decode() error("a helper of the user's") end
        return bl.scenario({ dataset = bl.datasets.agents({ path = "t.jsonl", format = format }),
          session = bl.replay(), load = { concurrency = 1 } })""")
    benchlua("run", path, *FAST, "--out", "r")
    assert [(r["node"], r["parents"]) for r in read_records(tmp_path / "r")] == [("a", []), ("b", ["a"])]
    (line,) = benchlua("run", path, "--mock", "--dry-run").out.splitlines()
    assert json.loads(line)["input_tokens"] == 50


def test_a_dry_run_offers_a_session_all_of_its_methods(benchlua, scenario):
    path = scenario("""
        return bl.scenario({ dataset = function() return "Hi" end, load = { concurrency = 1, duration = 9 },
          session = function(ctx)
            ctx:cancel()
            ctx:reset_cache()
            while ctx:running("default") do ctx:sleep(2) end
            ctx:send(("%g s left"):format(ctx:time_left() + ctx.time))
          end })""")
    assert "7 s left" in benchlua("run", path, "--mock", "--dry-run").out


@pytest.mark.parametrize(("folder", "calls"), [("weka", 43), ("tracelab", 19), ("otel", 16)])
def test_published_samples(benchlua, shared, tmp_path, folder, calls):
    benchlua(
        "replay", shared(f"data/agents/{folder}"), *FAST, "--max-think", 0, "--scale", 0.05, "--out", "r"
    )
    summary = read_summary(tmp_path / "r")
    assert summary["requests"]["ok"] == calls and not summary["tokens"].get("input_drift")
