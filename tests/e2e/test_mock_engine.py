"""The mock's model of a server: time, slots, cache, lengths."""

import json
import time

import pytest
from harness import read_lines, wait_until
from mock_client import ask, chat, complete, finish, metrics, start, words

INSTANT = ("--ttft", "0", "--itl", "0")
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"properties": {"city": {}}}}}]


def timings(url, prompt="a", tokens=4, **fields):
    """The mock's own schedule for one request, which a busy machine does not disturb."""
    return ask(url, "/completion", {"prompt": prompt, "n_predict": tokens, **fields}).json["timings"]


def cached(answer):
    return answer.json["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_default_times_are_20_and_5_ms(mock):
    times = timings(mock().url, tokens=5)
    assert (times["prompt_ms"], times["predicted_ms"]) == (20, 20)


def test_no_chunk_comes_early(mock):
    url = mock("--ttft", "100ms", "--itl", "0.05").url
    started = time.monotonic()
    response = start(url, "/v1/completions", {"prompt": "a", "max_tokens": 4, "stream": True}).getresponse()
    arrivals = [time.monotonic() - started for line in response if b'"text"' in line]
    assert len(arrivals) == 4
    assert all(seconds >= 0.1 + 0.05 * i for i, seconds in enumerate(arrivals))


def test_headers_set_one_requests_times(mock):
    headers = {"x-mock-ttft": "30ms", "x-mock-itl": "2ms"}
    times = ask(mock().url, "/completion", {"prompt": "a", "n_predict": 3}, headers).json["timings"]
    assert (times["prompt_ms"], times["predicted_ms"]) == (30, 4)


def test_prefill_is_paid_for_uncached_tokens_only(mock):
    url = mock("--ttft", "1ms", "--prefill", "100us").url
    assert timings(url, words(100))["prompt_ms"] == 11
    assert timings(url, words(100))["prompt_ms"] == pytest.approx(1.4)


def test_jitter_is_bounded_and_follows_the_seed(mock):
    def sample(seed):
        url = mock("--ttft", "2ms", "--jitter", "50%", "--seed", seed).url
        return [timings(url, tokens=1)["prompt_ms"] for _ in range(20)]

    first = sample(1)
    assert 1 <= min(first) < 1.8 and 2.2 < max(first) <= 3
    assert first == sample(1) != sample(2)


def test_each_other_running_request_slows_the_batch(mock):
    url = mock("--ttft", "10ms", "--itl", "2ms", "--slowdown", "50%").url
    held = [start(url, "/completion", {"prompt": "a"}, {"x-mock-ttft": "1h"}) for _ in range(2)]
    wait_until(lambda: metrics(url)["num_requests_running"] == len(held))
    times = timings(url, tokens=2)
    assert (times["prompt_ms"], times["predicted_ms"]) == (20, 4)


def test_the_queue_is_first_in_first_out_and_loses_no_time(mock, tmp_path):
    url = mock("--capacity", 1, "--ttft", "30ms", "--log", tmp_path / "log").url
    holder = start(url, "/completion", {"prompt": "a"}, {"x-mock-ttft": "1h"})
    wait_until(lambda: metrics(url)["num_requests_running"] == 1)
    body = {"model": "m", "prompt": "a", "stream": False, "options": {"num_predict": 1}}
    waiting = []
    for _ in range(4):
        waiting.append(start(url, "/api/generate", body))
        wait_until(lambda: metrics(url)["num_requests_waiting"] == len(waiting))
    holder.close()
    spent = [finish(connection).json["total_duration"] / 1e9 for connection in waiting]
    log = [line for line in read_lines(tmp_path / "log") if line["path"] == "/api/generate"]
    ends = [line["at_s"] + seconds for line, seconds in zip(log, spent)]
    assert [later - earlier for earlier, later in zip(ends, ends[1:])] == pytest.approx([0.03] * 3, abs=1e-5)
    assert [line["in_flight"] for line in log] == [2, 3, 4, 5]


def test_a_hang_up_frees_its_place_in_the_queue(mock):
    url = mock("--capacity", 1, "--ttft", "1h").url
    connections = [start(url, "/completion", {"prompt": "a"}) for _ in range(3)]
    wait_until(lambda: metrics(url)["num_requests_waiting"] == 2)
    for connection in reversed(connections):
        connection.close()
    wait_until(lambda: metrics(url)["num_requests_running"] == 0)
    assert metrics(url)["num_requests_waiting"] == metrics(url)["request_success_total"] == 0


def test_the_cache_serves_whole_leading_blocks(mock):
    url = mock(*INSTANT).url
    assert cached(complete(url, words(64))) == 0
    assert cached(complete(url, words(40) + " " + words(30, "x"))) == 32
    assert cached(complete(url, words(64))) == 48, "the last block is always computed"
    assert cached(complete(url, "x " + words(64))) == 0
    assert cached(complete(url, words(64), cache_salt="other")) == 0
    assert cached(complete(url, words(64), cache_prompt=False)) == 0
    assert metrics(url)["prefix_cache_hits_total"] == 80


def test_the_next_turn_finds_the_last_reply_cached(mock):
    url = mock(*INSTANT, "--block-size", 1).url
    messages = [{"role": "user", "content": words(10)}]
    messages += [chat(url, messages).json["choices"][0]["message"], {"role": "user", "content": "more"}]
    assert cached(chat(url, messages)) == 10 + 3 + 4


@pytest.mark.parametrize("path", ["/reset_prefix_cache", "/flush_cache", "/slots/0?action=erase"])
def test_each_servers_reset_route_empties_the_cache(mock, path):
    url = mock(*INSTANT).url
    complete(url, words(40))
    assert ask(url, path, b"").status == 200
    assert [cached(complete(url, words(40))) for _ in range(2)] == [0, 32]


def test_context_limit_counts_prompt_and_reply(mock):
    url = mock(*INSTANT, "--max-context", 20).url
    assert complete(url, words(16)).status == 200
    refused = complete(url, words(17))
    assert refused.status == 400 and "20 tokens, but the request needs 21" in refused.text


def test_token_counts(mock):
    url = mock(*INSTANT, "--bos", "--image-tokens", 50).url
    picture = [{"type": "text", "text": "a b"}, {"type": "image_url", "image_url": {"url": "data:,x"}}]
    answers = [
        complete(url, " a\nb\t é "),
        complete(url, [7, 8]),
        chat(url, "a b c"),
        chat(url, [{"role": "user", "content": picture}]),
    ]
    assert [answer.json["usage"]["prompt_tokens"] for answer in answers] == [4, 2, 7, 56]


@pytest.mark.parametrize(
    ("fields", "tokens", "reason"),
    [
        ({"max_tokens": 50}, 10, "stop"),
        ({"max_tokens": 5}, 5, "length"),
        ({"max_tokens": None}, 10, "stop"),
        ({"max_tokens": 50, "ignore_eos": True}, 50, "length"),
        ({"max_tokens": 50, "min_tokens": 20}, 20, "stop"),
    ],
)
def test_natural_stop(mock, fields, tokens, reason):
    body = complete(mock(*INSTANT, "--stop-after", 10).url, **fields).json
    assert len(body["choices"][0]["text"].split()) == body["usage"]["completion_tokens"] == tokens
    assert body["choices"][0]["finish_reason"] == reason


def test_chunks_of_several_tokens_and_their_counters(mock):
    url = mock(*INSTANT, "--tokens-per-chunk", 4, "--spec-decode").url
    events = complete(url, max_tokens=10, stream=True).events
    assert [len(event["choices"][0]["text"].split()) for event in events] == [4, 4, 2]
    counters = metrics(url)
    assert counters["generation_tokens_total"] == 10
    assert counters["spec_decode_num_drafts_total"] == 2
    assert counters["spec_decode_num_accepted_tokens_total"] == 4


def test_tools_are_called_for_so_many_rounds(mock):
    url = mock(*INSTANT, "--tool-rounds", 2).url
    messages = [{"role": "user", "content": "go"}]
    for _ in range(2):
        message = chat(url, messages, tools=TOOLS, max_tokens=50).json["choices"][0]["message"]
        (call,) = message["tool_calls"]
        assert list(json.loads(call["function"]["arguments"])) == ["city"]
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": "done"}]
    assert chat(url, messages, tools=TOOLS).json["choices"][0]["message"]["content"]
    assert "tool_calls" not in chat(url, tools=TOOLS, tool_choice="none").text


def test_adapters_are_listed_and_slow_until_loaded(mock):
    url = mock(*INSTANT, "--model", "base", "--lora", "a,b,c", "--lora-slots", 2, "--lora-load", "3ms").url
    assert [model["id"] for model in ask(url, "/v1/models").json["data"]] == ["base", "a", "b", "c"]
    assert [timings(url, model=name)["prompt_ms"] for name in "abacab"] == [3, 3, 0, 3, 0, 3]
    assert complete(url, model="d").status == 404


def test_any_model_name_is_accepted_by_default(mock):
    assert complete(mock(*INSTANT).url, model='a "b"').json["model"] == 'a "b"'


def test_tokenize_agrees_with_usage_and_comes_back(mock):
    url = mock(*INSTANT).url
    messages = [{"role": "user", "content": "één two"}]
    ids = ask(url, "/tokenize", {"prompt": "één two"}).json["tokens"]
    assert ask(url, "/detokenize", {"tokens": [*ids, 5]}).json["prompt"] == "één two #5"
    assert ask(url, "/tokenize", {"content": "één two #5"}).json["tokens"] == [*ids, 5]
    assert ask(url, "/v1/encode", {"input": "één two"}).json["input_ids"] == ids
    assert [token["id"] for token in ask(url, "/tokenize", {"inputs": "één two"}).json] == ids
    templated = ask(url, "/apply-template", {"messages": messages}).json["prompt"]
    count = ask(url, "/tokenize", {"messages": messages}).json["count"]
    assert count == len(templated.split()) == chat(url, messages).json["usage"]["prompt_tokens"]


def test_a_real_tokenizer_counts_the_prompt(mock, tmp_path):
    vocabulary = {"a": 0, "b": 1, "ab": 2, " ": 3}
    model = {"type": "BPE", "vocab": vocabulary, "merges": ["a b"]}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": model, "decoder": {"type": "Fuse"}}))
    url = mock(*INSTANT, "--tokenizer", "tokenizer.json").url
    assert ask(url, "/tokenize", {"prompt": "abba ab"}).json["tokens"] == [2, 1, 0, 3, 2]
    assert ask(url, "/detokenize", {"tokens": [2, 3, 0]}).json["prompt"] == "ab a"
    assert complete(url, "abba ab").json["usage"]["prompt_tokens"] == 5
