"""Streams that have fooled other clients, and how their tokens are counted."""

import json
import time

import pytest
from exchanges import after_probe, measure
from stub_server import chat_chunk

ITEM = {"prompt": "Say something.", "max_tokens": 100}
TOKEN = f"data: {json.dumps(chat_chunk('a'))}\n\n"


def usage(count):
    return {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": count}}


def play(exchange, *steps):
    """A number is a pause in seconds, a dict an event, and anything else raw bytes."""
    exchange.begin()
    for step in steps:
        if isinstance(step, float):
            time.sleep(step)
        elif isinstance(step, dict):
            exchange.event(step)
        else:
            exchange.write(step)


@pytest.fixture
def streamed(benchlua, server, tmp_path):
    """Measures one request whose reply is these steps, and then the end marker."""

    def run(*steps, **options):
        def answer(exchange):
            play(exchange, *steps, "data: [DONE]\n\n")
            exchange.end()

        return measure(benchlua, tmp_path, server(after_probe(answer)).url, items=[ITEM], **options)

    return run


@pytest.mark.parametrize(("end", "space"), [("\n", " "), ("\r\n", ""), ("\r", " ")])
def test_a_cut_at_any_byte_changes_nothing(benchlua, server, tmp_path, end, space):
    events = ['{"choices":[{"text":"a b€"}]}', '{"usage":{"completion_tokens":3}}', "[DONE]"]
    stream = ("\ufeff" + "".join(f"data:{space}{event}{end}{end}" for event in events)).encode()

    def answer(exchange):
        play(exchange, stream[: exchange.number], 0.02, stream[exchange.number :])
        exchange.end()

    load = {"requests": len(stream) - 1, "concurrency": 16}
    run = measure(benchlua, tmp_path, server(after_probe(answer)).url, load=load, backend="openai")
    assert [(r["ok"], r["text"], r["output_tokens"]) for r in run.replies] == [(True, "a b€", 3)] * load[
        "requests"
    ]


def test_pings_are_neither_tokens_nor_errors(streamed):
    record = streamed(":\n\n", 0.2, TOKEN, ": ping\n\n", "retry: 5\nx-vendor: 1\n\n", TOKEN, usage(2)).record
    assert record["ok"]
    assert record["ttft_ms"] >= 200
    assert len(record["itl_ms"]) == 1


@pytest.mark.parametrize("content", [{"content": None}, {"content": ""}, {}])
def test_the_role_chunk_does_not_stop_the_clock(streamed, content):
    role = {"choices": [{"delta": {"role": "assistant", **content}}]}
    assert streamed(role, 0.2, TOKEN).record["ttft_ms"] >= 200


def test_the_usage_chunk_is_no_token(streamed):
    record = streamed(TOKEN, TOKEN, TOKEN, 0.3, usage(3)).record
    assert (record["output_tokens"], len(record["itl_ms"]), record["token_source"]) == (3, 2, "server")
    assert record["e2el_ms"] == pytest.approx(record["ttft_ms"] + sum(record["itl_ms"]), abs=0.01)


def test_a_line_of_two_megabytes_is_read(streamed):
    assert len(streamed(chat_chunk("x" * 2**21), usage(1)).reply["text"]) == 2**21


def test_a_line_without_end_has_an_error_of_its_own(streamed):
    error = streamed("data: ", *[b"x" * 2**22] * 20, expect=3).record["error"]
    assert error["kind"] == "malformed"
    assert "MB" in error["message"] or "MiB" in error["message"]


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
def test_reasoning_is_the_first_token_and_the_answer_is_timed_apart(streamed, field):
    run = streamed(0.1, chat_chunk(**{field: "R"}), 0.3, chat_chunk("A"))
    assert run.record["ttft_ms"] >= 100
    assert run.record["ttfa_ms"] >= 400
    assert run.record["ttfa_ms"] > run.record["ttft_ms"]
    assert run.reply["message"] == {"role": "assistant", "content": "A"}


def test_a_reply_of_reasoning_alone_succeeds(streamed):
    record = streamed(0.1, chat_chunk(reasoning="R")).record
    assert (record["ok"], record.get("ttfa_ms")) == (True, None)
    assert record["ttft_ms"] >= 100


def test_a_reply_of_tool_calls_alone_succeeds(streamed):
    parts = [{"name": "f"}, *({"arguments": piece} for piece in ('{"', "x", '":', "1}"))]
    run = streamed(
        0.1, *(chat_chunk(tool_calls=[{"index": 0, "id": "c", "function": part}]) for part in parts)
    )
    assert run.reply["tool_calls"] == [{"id": "c", "name": "f", "arguments": '{"x":1}'}]
    assert run.record["ttft_ms"] >= 100
    assert len(run.record["itl_ms"]) == 4


def test_failures_are_told_by_kind_and_cause_and_enter_no_figure(benchlua, server, tmp_path):
    done = "data: [DONE]\n\n"
    replies = [
        (TOKEN, TOKEN, usage(2), done),
        ({"error": {"message": "boom"}}, done),
        (TOKEN, TOKEN, {"error": "boom"}, usage(2), done),
        (TOKEN, 'error: {"message":"boom"}\n\n'),
        (TOKEN, "data: <b>not JSON\n\n", done),
        (TOKEN, TOKEN),
        (TOKEN, TOKEN, 'data: {"choices":[{"half of a thi'),
    ]

    def answer(exchange):
        play(exchange, *replies[exchange.number - 1])
        exchange.hang_up() if exchange.number == len(replies) else exchange.end()

    run = measure(benchlua, tmp_path, server(after_probe(answer)).url, items=[ITEM] * len(replies))
    errors = [record["error"] for record in run.records[1:]]
    assert [error["kind"] for error in errors] == ["server"] * 3 + ["malformed", "truncated", "truncated"]
    assert "<b>not JSON" in errors[3]["message"]
    assert errors[5]["tail"].endswith("half of a thi")
    assert run.summary["requests"]["errors"] == {"server": 3, "malformed": 1, "truncated": 2}
    assert (run.summary["metrics"]["ttft_ms"]["count"], run.summary["tokens"]["output"]) == (1, 2)
    assert [cause["count"] for cause in run.summary["error_causes"] if cause["message"] == "boom"] == [3]
    assert "boom" in run.out


@pytest.mark.parametrize("piece", [7, 300, 2000])
def test_the_tail_of_a_broken_stream_is_its_last_bytes(benchlua, server, tmp_path, piece):
    sent = "data: " + " ".join(map(str, range(400)))

    def answer(exchange):
        exchange.begin()
        for at in range(0, len(sent), piece):
            exchange.write(sent[at : at + piece])
        exchange.hang_up()

    run = measure(benchlua, tmp_path, server(after_probe(answer)).url, items=[ITEM], expect=None)
    assert run.record["error"]["tail"] == sent[-256:]


def test_a_proxys_page_is_reduced_to_its_words(benchlua, server, tmp_path):
    page = b"<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1><hr>nginx</body></html>"
    stub = server(after_probe(lambda exchange: exchange.reply(502, page, {"Content-Type": "text/html"})))
    record = measure(benchlua, tmp_path, stub.url, expect=3).record
    assert (record["status"], record["error"]["kind"]) == (502, "http")
    assert "502 Bad Gateway nginx" in record["error"]["message"]


def test_a_server_that_does_not_stream_is_not_given_a_first_token_time(benchlua, server, tmp_path):
    whole = {
        "choices": [{"message": {"content": "a b"}, "finish_reason": "stop"}],
        "usage": usage(2)["usage"],
    }
    stub = server(lambda exchange: exchange.reply(200, whole))
    assert "stream = false" in measure(benchlua, tmp_path, stub.url, expect=3).err
    record = measure(benchlua, tmp_path, stub.url, stream=False).record
    assert (record["ok"], record["ttft_ms"], record["output_tokens"]) == (True, None, 2)
    assert "stream_options" not in stub.requests[-1].json


def tpot_ms(run, tokens):
    return pytest.approx((run.record["e2el_ms"] - run.record["ttft_ms"]) / (tokens - 1), abs=0.01)


def test_several_tokens_in_a_chunk(streamed):
    run = streamed(*[0.04, chat_chunk(" a b c d")] * 10, usage(40))
    assert (run.record["output_tokens"], len(run.record["itl_ms"])) == (40, 9)
    assert run.summary["metrics"]["tpot_ms"]["mean"] == tpot_ms(
        run, 37
    )  # the first chunk's four mark the start
    assert "chunk" in run.out


def test_the_servers_count_wins_and_a_fallback_is_named(streamed):
    spaces = [chat_chunk(" ")] * 16
    assert streamed(*spaces, usage(16)).summary["tokens"]["output"] == 16
    run = streamed(*spaces)
    assert (run.summary["tokens"]["source"], run.summary["tokens"]["output"]) == ("estimate", 16)
    assert "estimate" in run.out


def test_a_reply_that_stops_early_is_counted_as_it_was_and_warned_of(streamed):
    run = streamed(*[0.02, TOKEN] * 10, chat_chunk(finish="stop"), usage(10))
    assert run.summary["tokens"]["output"] == 10
    assert run.summary["metrics"]["tpot_ms"]["mean"] == tpot_ms(run, 10)
    assert any("shorter" in warning for warning in run.summary["warnings"])


def test_counting_with_a_tokenizer_adds_no_start_token(streamed, shared):
    words = [chat_chunk("the")] + [chat_chunk(" the")] * 9
    record = streamed(*words, tokenizer=shared("data/tokenizers/llama/tokenizer.json")).record
    assert (record["output_tokens"], record["token_source"], len(record["itl_ms"])) == (10, "tokenizer", 9)


def test_random_prompts_fit_a_context_of_exactly_their_size(benchlua, mock, scenario, shared, tmp_path):
    tokenizer = shared("data/tokenizers/llama/tokenizer.json")
    url = mock("--tokenizer", tokenizer, "--bos", "--max-context", 4016, "--ttft", 0, "--itl", 0).url
    path = scenario("""return bl.scenario({ target = { backend = "openai" }, load = { requests = 5 },
        dataset = bl.datasets.random({ input_tokens = 4000, output_tokens = 16 }) })""")
    benchlua("run", path, "--url", url, "--tokenizer", tokenizer, "--out", "out")
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["requests"]["ok"], summary["tokens"]["input"]) == (5, 20000)


def test_a_prompt_that_the_server_counts_differently_is_reported(benchlua, server, tmp_path):
    run = measure(benchlua, tmp_path, server().url, items=[{**ITEM, "input_tokens": 4000}])
    assert run.record["input_tokens"] == 5
    assert any("prompt" in warning or "input" in warning for warning in run.summary["warnings"])


@pytest.mark.parametrize("name", ["llama", "falcon"])
def test_a_reply_that_opens_with_a_space_is_counted_as_it_was_made(streamed, shared, name):
    tokenizer = shared(f"data/tokenizers/{name}/tokenizer.json")
    assert streamed(*[chat_chunk(" the")] * 10, tokenizer=tokenizer).record["output_tokens"] == 10
