"""Replies that look faster or better than they were, as a user meets them. The arithmetic is in tests/lua."""

import time

import pytest
from exchanges import after_probe, measure
from stub_server import chat_chunk

WORD, STOP = chat_chunk(" word"), chat_chunk(finish="stop")
ITEM = {"prompt": "Say something.", "max_tokens": 100}


def usage(output, **more):
    return {"choices": [], "usage": {"prompt_tokens": 16, "completion_tokens": output, **more}}


def send(exchange, *steps):
    """A number is the time from the request at which to go on, and anything else an event."""
    exchange.begin()
    for step in steps:
        if isinstance(step, float):
            time.sleep(max(0, exchange.at + step - time.monotonic()))
        else:
            exchange.event(step)


def paced(events, start, gap):
    return [step for i, event in enumerate(events) for step in (start + i * gap, event)]


@pytest.fixture
def streamed(benchlua, server, tmp_path):
    def run(*steps, **options):
        def answer(exchange):
            send(exchange, *steps, "[DONE]")
            exchange.end()

        return measure(benchlua, tmp_path, server(after_probe(answer)).url, items=[ITEM], **options)

    return run


def tpot_ms(run):
    return run.summary["metrics"]["tpot_ms"]["mean"]


def test_end_tokens_without_chunks_take_their_time(streamed):
    run = streamed(*paced([WORD] * 10, 0.0, 0.02), 0.98, STOP, 1.3, usage(50))
    assert 980 <= run.record["e2el_ms"] < 1300
    assert 12 < tpot_ms(run) < 35


@pytest.mark.parametrize("details", [{"reasoning_tokens": 60}, {}], ids=["counted", "uncounted"])
def test_hidden_reasoning_does_not_speed_up_the_answer(streamed, details):
    run = streamed(*paced([WORD] * 10, 0.9, 0.03), STOP, usage(70, completion_tokens_details=details))
    assert tpot_ms(run) > 15 or (not details and run.summary["metrics"]["tpot_ms"]["unsound"])


def test_reasoning_that_the_count_leaves_out_is_added(streamed):
    counts = usage(10, total_tokens=56, completion_tokens_details={"reasoning_tokens": 30})
    run = streamed(*[chat_chunk(reasoning_content=" hm")] * 30, *[WORD] * 10, STOP, counts)
    assert run.summary["tokens"]["output"] == 40


def test_a_count_in_each_chunk_times_what_a_parser_holds_back(streamed):
    call = chat_chunk(tool_calls=[{"index": 0, "function": {"name": "f", "arguments": "1"}}])
    chunks = [{**usage(i), **(call if i > 16 else chat_chunk())} for i in range(1, 21)]
    assert 10 < tpot_ms(streamed(*paced(chunks, 0.0, 0.02), STOP)) < 40


def test_reasoning_between_tags_is_not_the_answer(streamed):
    record = streamed(chat_chunk("<think>"), WORD, chat_chunk("</think>"), 0.4, WORD, STOP).record
    assert record["ttft_ms"] < 400 <= record["ttfa_ms"]


def test_several_choices_have_the_pace_and_text_of_one(benchlua, server, tmp_path):
    def choice(index, text, finish=None):
        return {"choices": [{"index": index, "delta": {"content": text}, "finish_reason": finish}]}

    steps = [step for i in range(10) for step in (i * 0.04, *(choice(n, f" {'abcd'[n]}") for n in range(4)))]
    finishes = [choice(n, "", "length") for n in range(4)]

    def answer(exchange):
        send(exchange, *steps, *finishes[: 3 if exchange.number == 2 else 4], usage(40), "[DONE]")
        exchange.end()

    run = measure(benchlua, tmp_path, server(answer).url, items=[{**ITEM, "extra": {"n": 4}}] * 2)
    assert (run.reply["text"], run.record["output_tokens"], run.record["choices"]) == (" a" * 10, 40, 4)
    assert len(run.record["itl_ms"]) == 9
    assert tpot_ms(run) > 20
    assert run.records[1]["error"]["kind"] == "truncated"


def test_a_buffered_stream_passes_no_gate_on_its_pace(benchlua, server, scenario):
    def in_blocks(exchange):
        exchange.begin()
        for _ in range(3):
            time.sleep(0.3)
            exchange.write('data: {"choices":[{"delta":{"content":" a"}}]}\n\n' * 20)
        exchange.event(usage(60))
        exchange.event("[DONE]")
        exchange.end()

    path = scenario("""return bl.scenario({ dataset = function() return "Hi" end, load = { requests = 1 },
        thresholds = { "tpot.p50 < 1s" } })""")
    done = benchlua("run", path, "--url", server(after_probe(in_blocks)).url, expect=1)
    assert "proxy_buffering off" in done.out


def test_a_reply_in_one_chunk_has_no_pace(streamed):
    run = streamed(chat_chunk(" word" * 30), 0.05, STOP, usage(30))
    assert run.summary["metrics"]["tpot_ms"] is None


@pytest.mark.parametrize(
    ("steps", "code"),
    [((), "empty"), ((STOP, usage(0)), "empty"), ((WORD, chat_chunk(finish="content_filter")), "filtered")],
)
def test_a_200_without_an_answer_is_a_failure(streamed, steps, code):
    run = streamed(*steps, expect=3)
    assert (run.record["error"]["kind"], run.record["error"]["code"]) == ("server", code)
    assert run.summary["requests"]["endings"] == {code: 1}


@pytest.mark.parametrize(
    "limit", [{"timeout": 1.5}, {"load": {"concurrency": 1, "duration": 0.5, "drain": 1}}]
)
def test_a_stream_that_stays_open_after_its_finish_is_named(streamed, limit):
    run = streamed(WORD, STOP, usage(1), 5.0, **limit)
    assert (run.record["ok"], run.record["hung"]) == (True, True)


def test_the_record_has_the_model_that_answered_and_its_timings(streamed):
    metrics = {"queue_time_ms": 1, "time_to_first_token_ms": 2, "generation_time_ms": 3}
    record = streamed({**WORD, "model": "other"}, STOP, {**usage(1), "metrics": metrics}).record
    assert (record["model"], record["server_ms"]) == ("other", {"queue": 1, "prefill": 2, "decode": 3})


def test_a_calls_signature_is_in_the_message_for_the_next_turn(streamed):
    call = {"id": "c", "function": {"name": "f"}, "extra_content": {"google": {"thought_signature": "S"}}}
    message = streamed(chat_chunk(tool_calls=[call]), STOP).reply["message"]
    assert message["tool_calls"][0]["extra_content"] == call["extra_content"]


def test_anthropics_protocol_on_another_server_gets_a_bearer_token_and_counts_thinking(
    benchlua, server, tmp_path
):
    counts = {"input_tokens": 3, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 8}}
    stub = server(lambda exchange: exchange.reply(200, {"content": [{"text": "a"}], "usage": counts}))
    run = measure(benchlua, tmp_path, stub.url, backend="anthropic", api_key="made-up-key", stream=False)
    assert stub.requests[-1].headers["Authorization"] == "Bearer made-up-key"
    assert stub.requests[-1].headers["x-api-key"] == "made-up-key"
    assert run.record["reasoning_tokens"] == 8


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("/openai", "/openai/deployments/m/chat/completions?api-version=2024-10-21"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/openai/v1/chat/completions?api-version=preview", "/openai/v1/chat/completions?api-version=preview"),
        ("/openai/deployments/", "/openai/deployments/m/chat/completions?api-version=2024-10-21"),
        ("/openai/deployments/d", "/openai/deployments/d/chat/completions?api-version=2024-10-21"),
        ("/?api-version=1", "/openai/deployments/m/chat/completions?api-version=1"),
        ("/openai/deployments/d/chat/completions?api-version=1", "/openai/deployments/d/chat/completions?api-version=1"),
        ("/models?api-version=1", "/models/chat/completions?api-version=1"),
    ],
)  # fmt: skip
def test_an_azure_url_gets_each_part_once(benchlua, server, tmp_path, given, path):
    stub = server()
    measure(benchlua, tmp_path, stub.url + given, backend="azure", model="m", options={"usage": False})
    assert stub.requests[-1].path == path
    assert "stream_options" not in stub.requests[-1].json


def test_transcription_is_measured_in_seconds_of_audio(benchlua, server, tmp_path):
    stub = server(lambda exchange: exchange.reply(200, {"text": "hi", "usage": {"seconds": 7}}))
    run = measure(
        benchlua, tmp_path, stub.url, items=[{"audio": "RIFF"}], backend="openai-audio", stream=False
    )
    assert (run.record["quantities"], run.record["input_tokens"]) == ({"audio_s": 7}, None)
    assert run.summary["quantities"]["audio_s"]["total"] == 7


def test_a_backend_that_makes_no_tokens_gets_none_made_up(benchlua, server, tmp_path):
    lua = """given.target.backend = bl.backend({ framing = "body", generates = false,
        quantities = { images = { unit = "images" } },
        request = function() return { path = "/draw", json = {} } end,
        decode = function(event, out) out:usage({ images = #event.data }) end })"""
    stub = server(lambda exchange: exchange.reply(200, {"data": [1, 2]}))
    record = measure(benchlua, tmp_path, stub.url, lua=lua).record
    assert (record["quantities"], record["input_tokens"], record["output_tokens"]) == (
        {"images": 2},
        None,
        None,
    )
