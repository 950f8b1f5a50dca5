"""`benchlua verify`, and checks on a dataset's rows, against servers whose faults are planted."""

import json
import re

import pytest
from harness import read_records, read_summary
from stub_server import chat_chunk

SMALL = ("--requests", 40, "--concurrency", 8, "--input", 8, "--tokenizer", "none", "--out", "out")
# The trial and the idle run, each with its probe, and the loaded run's probe.
BEFORE_LOAD = 4 + 41 + 1


def code_of(seen):
    return re.search(r"code is (\d+)", seen.json["messages"][-1]["content"])[1]


def answer(exchange, code):
    if "tools" in exchange.json:
        call = {
            "index": 0,
            "id": "c",
            "function": {"name": "report", "arguments": json.dumps({"code": code})},
        }
        exchange.begin()
        exchange.event(chat_chunk(tool_calls=[call], finish="tool_calls"))
        exchange.event("[DONE]")
        exchange.end()
    elif "response_format" in exchange.json:
        exchange.stream([json.dumps({"code": code})])
    else:
        exchange.stream(["It is " if exchange.number < BEFORE_LOAD else "The code: ", code, "."])


@pytest.fixture
def verify(benchlua, server, tmp_path):
    def start(handler, expect):
        result = benchlua("verify", server(handler).url, *SMALL, expect=expect)
        result.summary = read_summary(tmp_path / "out")
        return result

    return start


def test_right_answers_pass_in_any_wording(verify):
    summary = verify(lambda exchange: answer(exchange, code_of(exchange)), 0).summary
    clean = {"replies": 40, "failed": 0, "wrong": 0, "loops": 0, "malformed": 0}
    assert (summary["leaks"], summary["idle"], summary["loaded"], summary["warnings"]) == (
        0,
        clean,
        clean,
        [],
    )


def test_a_model_that_is_equally_wrong_both_times_passes(verify):
    summary = verify(
        lambda exchange: answer(exchange, code_of(exchange)[: 9 + exchange.number % 2]), 0
    ).summary
    assert summary["idle"]["wrong"] == summary["loaded"]["wrong"] == 0.5


def test_a_model_that_never_gives_a_code_is_no_proof(verify):
    result = verify(lambda exchange: answer(exchange, "no"), 0)
    assert "INCONCLUSIVE" in result.out.splitlines()[0] and result.summary["conclusive"] is False
    assert "a leak could go unseen" in " ".join(result.out.split())


def test_one_leak_fails_and_can_be_read(verify, benchlua):
    def leak_once(exchange):
        leaks = exchange.number == BEFORE_LOAD + 20
        answer(exchange, code_of(exchange.server.requests[10] if leaks else exchange))

    result = verify(leak_once, 1)
    assert (result.summary["leaks"], result.summary["worse"]) == (1, [])
    assert result.summary["leak_examples"][0]["code_of"] == "idle request 6"
    assert "holds the code of idle request 6" in benchlua("show", "out", "--failed").out


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        ("wrong", lambda exchange: answer(exchange, "0")),
        ("loops", lambda exchange: exchange.stream([code_of(exchange)] + [" and so on"] * 30)),
        ("malformed", lambda exchange: exchange.stream(['{"code": "' + code_of(exchange)])),
    ],
)
def test_a_fault_that_comes_with_load_fails(verify, fault, spoil):
    def handler(exchange):
        return spoil(exchange) if exchange.number >= BEFORE_LOAD else answer(exchange, code_of(exchange))

    summary = verify(handler, 1).summary
    assert fault in summary["worse"] and summary["idle"][fault] == 0 and summary["loaded"][fault] >= 0.5


def test_forms_that_the_server_refuses_are_left_out_aloud(verify):
    def no_tools(exchange):
        if "tools" in exchange.json:
            return exchange.reply(400, {"error": "no tool parser"})
        return answer(exchange, code_of(exchange))

    result = verify(no_tools, 0)
    assert result.summary["forms"] == ["json", "text"] and result.summary["conclusive"]
    assert "in tool form" in result.err and result.summary["loaded"]["failed"] == 0


def test_a_scenario_gives_its_own_prompts(benchlua, scenario, server):
    stub = server(lambda exchange: answer(exchange, code_of(exchange)))
    path = scenario("""return bl.scenario({ load = { rate = 200, requests = 6 }, thresholds = { "ttft.p50 < 1us" },
      dataset = function(ctx) return { prompt = "My own words.", ignore_eos = true } end })""")
    benchlua("verify", path, "--url", stub.url)
    assert all("My own words." in str(seen.json) and "ignore_eos" not in seen.json for seen in stub.requests)
    assert len({code_of(seen) for seen in stub.requests}) >= 3 + 6 + 6


@pytest.mark.parametrize("session", ["nil", "function(ctx) ctx:send(ctx.item.prompt) end"])
def test_a_check_gets_the_files_row(benchlua, scenario, server, tmp_path, session):
    (tmp_path / "q.csv").write_text('Question,Answer\nSay 1200,"1,200"\nSay Paris,Rome\n')
    path = scenario(f"""return bl.scenario({{ load = {{ requests = 2 }}, session = {session},
      dataset = bl.datasets.file({{ path = "q.csv", column = "Question", shuffle = false }}),
      check = {{ bl.checks.no_loops(), bl.checks.answer("answer") }} }})""")
    stub = server(lambda exchange: exchange.stream([exchange.json["messages"][-1]["content"]]))
    assert "not used" not in benchlua("run", path, "--url", stub.url, "--out", "out").err
    assert [r["error"] and r["error"]["code"] for r in read_records(tmp_path / "out")] == [None, "wrong"]
