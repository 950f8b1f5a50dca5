"""Every backend that vLLM speaks: counts and times against vLLM's own. `-s` prints both."""

import json

import pytest
from exchanges import all_output, measure
from witness import (
    KEY,
    REPEATS,
    assert_each_reply_has_its_times,
    assert_same_counts,
    assert_same_times,
    item,
    on,
    scripted,
)

BACKENDS = ["openai", "vllm", "openai-chat", "openai-responses", "anthropic"]
ROUTES = [
    (server, backend)
    for server in ("plain", "tool-parser", "parsers", "rust")
    for backend in BACKENDS
    # The Rust front end has no /v1/messages, and `vllm` differs from `openai` only outside of replies.
    if (server, backend) != ("rust", "anthropic") and (backend != "vllm" or server == "plain")
]


@pytest.mark.parametrize(("vllm", "backend"), ROUTES, indirect=["vllm"])
def test_a_request_alone_has_the_servers_times(benchlua, tmp_path, vllm, backend):
    # vLLM starts its clock once it has parsed the request, so the prefill must dwarf the parsing.
    items = [item("short", 20 + number, prefill_ms=400) for number in range(REPEATS)]
    run = vllm.measure(benchlua, tmp_path, items, backend=backend)
    assert_same_counts(run)
    assert_same_times(run.pairs, ["ttft_ms", "tpot_ms", "e2el_ms"])


@pytest.mark.parametrize(("vllm", "backend"), ROUTES, indirect=["vllm"])
def test_each_kind_of_reply_in_a_batch_has_the_servers_times(benchlua, tmp_path, vllm, backend):
    has_tools = vllm.name != "plain" and backend != "openai"
    replies = ["text", "reasoning", "bundles", "end tokens"] + ["tool call"] * has_tools
    assert_each_reply_has_its_times(vllm.measure_each_reply(benchlua, tmp_path, replies, backend=backend))


@pytest.mark.parametrize(
    ("vllm", "backend"),
    [route for route in ROUTES if route[0] in ("parsers", "rust") and route[1] != "openai"],
    indirect=["vllm"],
)
def test_reasoning_and_tool_calls_are_told_from_the_answer(benchlua, tmp_path, vllm, backend):
    items = [item("reasoning", 100), item("tool call", 101)]
    run = vllm.measure(benchlua, tmp_path, items, backend=backend, load={"requests": 2, "concurrency": 2})
    thought, called = sorted(run.replies, key=lambda reply: bool(reply.get("tool_calls")))
    assert (len(thought["reasoning"].split()), len(thought["text"].split())) == (20, 20)
    (call,) = called["tool_calls"]
    assert call["name"] == "weather"
    assert len(json.loads(call["arguments"])["city"].split()) == 30
    assert_first_answer_comes_after_reasoning(run.records[0], frames=20)
    if backend != "anthropic":  # vLLM's usage has no reasoning count there
        assert [ours["reasoning_tokens"] for ours in run.ours] == [20, 5]


@on("plain")
@pytest.mark.parametrize("backend", ["openai", "openai-chat", "anthropic"])
def test_reasoning_that_no_parser_took_out_is_not_the_answer(benchlua, tmp_path, vllm, backend):
    run = vllm.measure(benchlua, tmp_path, [item("reasoning", 100)], backend=backend)
    assert_first_answer_comes_after_reasoning(run.record, frames=22)


def assert_first_answer_comes_after_reasoning(record, frames):
    """Frames merge when vLLM's front end falls behind, so this counts steps, of at least 15 ms each."""
    assert record["ttft_ms"] + 15 * frames / 2 < record["ttfa_ms"] < record["e2el_ms"] - 15 * 20 / 2


@on("plain")
@pytest.mark.parametrize("backend", ["openai", "openai-chat"])
def test_four_choices_have_the_pace_and_text_of_one(benchlua, tmp_path, vllm, backend):
    items = [{**item("text", 50 + number), "extra": {"n": 4}} for number in range(REPEATS)]
    run = vllm.measure(benchlua, tmp_path, items, backend=backend, load={"requests": REPEATS})
    assert [ours["output_tokens"] for ours in run.ours] == [4 * own["output_tokens"] for own in run.own]
    assert [ours["input_tokens"] for ours in run.ours] == [own["input_tokens"] for own in run.own]
    assert sorted(len(reply["text"].split()) for reply in run.replies) == [50, 51, 52]
    assert_same_times(run.pairs, ["tpot_ms"])
    assert run.summary["metrics"]["itl_ms"]["p50"] > 10


@on("parsers")
@pytest.mark.parametrize("backend", ["openai-chat", "anthropic"])
def test_the_key_is_needed_and_stays_secret(benchlua, tmp_path, vllm, backend):
    refused = measure(benchlua, tmp_path, vllm.url, backend=backend, model="timed", expect=3)
    assert "401" in refused.err
    served = measure(benchlua, tmp_path, vllm.url, "--api-key", KEY, backend=backend)
    assert served.record["ok"]
    assert KEY not in all_output(served)


@on("plain", "rust")
@pytest.mark.parametrize("backend", ["openai", "openai-chat", "openai-responses"])
def test_an_unstreamed_reply_has_counts_and_no_pace(benchlua, tmp_path, vllm, backend):
    run = vllm.measure(benchlua, tmp_path, [item("text", 8)], backend=backend, stream=False)
    assert_same_counts(run)
    assert (run.ours[0]["ttft_ms"], run.ours[0]["tpot_ms"]) == (None, None)
    assert run.ours[0]["e2el_ms"] >= run.own[0]["e2el_ms"]


@on("plain")
@pytest.mark.parametrize("backend", ["vllm", "openai-chat", "openai-responses", "anthropic"])
def test_cached_tokens_are_the_servers(benchlua, tmp_path, vllm, backend):
    prefix = f"{backend} " + "a shared opening " * 100
    items = [{"prompt": f"{prefix} {n}", "max_tokens": 2 + n, "shared_tokens": 300} for n in range(2)]
    run = vllm.measure(benchlua, tmp_path, items, backend=backend)
    assert_same_counts(run)
    assert run.ours[1]["cached_tokens"] == run.own[1]["cached_tokens"] >= 256


@on("plain")
def test_an_echo_comes_back_whole(benchlua, tmp_path, vllm):
    prompt = scripted({"echo": "word is (.+?)\\."}, "The word is naïve 日本語 🙂.")
    run = vllm.measure(benchlua, tmp_path, [{"prompt": prompt, "max_tokens": 40}])
    assert (run.reply["text"], run.reply["finish_reason"]) == ("naïve 日本語 🙂", "stop")
    assert_same_counts(run)


@on("pooling")
@pytest.mark.parametrize(
    ("backend", "fields"),
    [
        ("openai-embeddings", {"input": ["one text", "and a longer one"]}),
        ("rerank", {"query": "red fox", "documents": ["a blue sky", "a red fox"]}),
    ],
)
def test_pooling_counts_every_input(benchlua, tmp_path, vllm, backend, fields):
    before = len(vllm.finished())
    run = measure(benchlua, tmp_path, vllm.url, items=[fields], backend=backend)
    own = vllm.finished()[before:]
    own = own[len(own) // 2 :]  # the probe sent the same
    assert run.record["ok"]
    assert run.record["ttft_ms"] is None
    assert run.record["e2el_ms"] >= max(request["e2el_ms"] for request in own)
    assert run.record["input_tokens"] == sum(request["input_tokens"] for request in own)
