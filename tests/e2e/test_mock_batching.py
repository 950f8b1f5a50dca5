"""The mock with --step: its own schedule, which a busy machine does not disturb, and its counters."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from mock_client import ask, metrics, start, words


def timings(url, prompt, tokens):
    return ask(url, "/completion", {"prompt": prompt, "n_predict": tokens}).json["timings"]


def test_a_long_prompt_takes_several_steps(mock):
    flags = ("--step", "10ms", "--step-per-stream", "1ms", "--prefill", "100us", "--batch-tokens", 40)
    times = timings(mock(*flags).url, words(100), 5)
    assert (times["prompt_ms"], times["predicted_ms"]) == (3 * 10 + 10, 4 * 11)


def test_a_cached_prefix_is_not_computed_again(mock):
    url = mock("--step", "1ms", "--prefill", "100us").url
    assert [timings(url, words(100), 1)["prompt_ms"] for _ in range(2)] == [11, pytest.approx(1.4)]


def test_a_prefill_stalls_the_running_streams(mock):
    url = mock("--step", "10ms", "--prefill", "1ms").url
    with ThreadPoolExecutor() as pool:
        running = pool.submit(timings, url, "a", 201)
        wait_until(lambda: metrics(url)["generation_tokens_total"] > 0)
        timings(url, words(300), 1)
        assert running.result()["predicted_ms"] == 200 * 10 + 300


def test_a_full_kv_cache_preempts_the_newest_and_every_reply_is_whole(mock):
    url = mock("--step", "10ms", "--kv-tokens", 160).url
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda prompt: timings(url, prompt, 150), ["a", "b"]))
    assert [reply["predicted_n"] for reply in replies] == [150, 150]
    undisturbed, preempted = sorted(reply["predicted_ms"] for reply in replies)
    assert undisturbed == 1490 < preempted
    assert metrics(url)["num_preemptions_total"] == 1


def test_a_client_that_leaves_frees_its_slot(mock):
    url = mock("--step", "5ms", "--capacity", 1).url
    connection = start(url, "/v1/completions", {"prompt": "a", "max_tokens": 100000, "stream": True})
    wait_until(lambda: metrics(url)["num_requests_running"] == 1)
    connection.close()
    assert timings(url, "b", 3)["predicted_ms"] == 10


def test_its_options_need_a_step(benchlua):
    assert "need --step" in benchlua("mock", "--kv-tokens", 100, expect=2).err
