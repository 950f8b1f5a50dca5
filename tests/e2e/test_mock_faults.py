"""Faults on request, and the mock's gateway checks."""

import hmac
import http.client
import time

import pytest
from harness import wait_until
from mock_client import ask, chat, complete, finish, start

INSTANT = ("--ttft", "0", "--itl", "0")
STREAM = {"prompt": "a", "max_tokens": 5, "stream": True}


@pytest.fixture
def url(mock):
    return mock(*INSTANT).url


def with_fault(url, kind, **fields):
    return ask(url, "/v1/completions", {**STREAM, **fields}, {"x-mock-fault": kind})


def test_a_429_says_when_to_retry(mock):
    answer = complete(mock("--fault", "429", "--retry-after", "1500ms").url)
    assert (answer.status, answer.headers["retry-after"], answer.headers["retry-after-ms"]) == (
        429,
        "2",
        "1500",
    )
    assert answer.json["error"]["code"] == "rate_limit_exceeded"


def test_an_error_inside_a_200_is_followed_by_done(url):
    answer = with_fault(url, "error")
    assert answer.status == 200 and answer.text.endswith("data: [DONE]\n\n")
    assert ["error" in event for event in answer.events] == [False, False, True]


def test_a_reply_shorter_than_fault_after_still_fails(url):
    assert ["error" in event for event in with_fault(url, "error", max_tokens=1).events] == [True]


def test_truncation_leaves_half_a_frame(url):
    with pytest.raises(http.client.IncompleteRead) as caught:
        with_fault(url, "truncate")
    *whole, half = caught.value.partial.split(b"\n\n")
    assert len(whole) == 2 and half.startswith(b"data: {")


def test_an_early_end_is_clean_http(url):
    answer = with_fault(url, "early-end")
    assert len(answer.events) == 2 and "[DONE]" not in answer.text


def test_a_malformed_frame_is_the_only_flaw(url):
    text = with_fault(url, "malformed").text
    assert text.count("oops") == 1 and text.count('"choices"') == 5 and text.endswith("[DONE]\n\n")


def test_a_reset(url):
    with pytest.raises(ConnectionResetError):
        with_fault(url, "reset")


def test_a_stall_goes_silent(url):
    connection = start(url, "/v1/completions", STREAM, {"x-mock-fault": "stall", "x-mock-fault-after": "1"})
    response = connection.getresponse()
    assert response.readline().startswith(b"data: ") and response.readline() == b"\n"
    connection.sock.settimeout(0.2)
    with pytest.raises(TimeoutError):
        response.readline()


def test_a_drip_is_slow_but_right(url):
    answer = with_fault(url, "drip")
    assert len(answer.events) == 5 and answer.seconds > 0.1


def test_unstreamed_replies_fail_too(url):
    assert "on purpose" in with_fault(url, "error", stream=False).json["error"]["message"]
    for kind in ("malformed", "early-end"):
        with pytest.raises(ValueError):
            _ = with_fault(url, kind, stream=False).json
    with pytest.raises(http.client.IncompleteRead):
        with_fault(url, "truncate", stream=False)


def test_an_unknown_fault_lists_the_known(url):
    answer = with_fault(url, "explode")
    assert answer.status == 400 and "early-end" in answer.text


def test_shares_follow_the_seed_and_spare_the_first(mock):
    def statuses(seed):
        url = mock(*INSTANT, "--fault", "500=30%,503=0.2", "--fault-skip", 10, "--seed", seed).url
        return [complete(url).status for _ in range(210)]

    first = statuses(1)
    assert first[:10] == [200] * 10
    assert 40 <= first.count(500) <= 80 and 22 <= first.count(503) <= 58
    assert first == statuses(1) != statuses(2)


def test_pings_come_while_the_first_token_is_awaited(mock):
    url = mock("--ttft", "1h", "--ping", "10ms").url
    response = start(url, "/v1/completions", STREAM).getresponse()
    assert [response.readline() for _ in range(4)] == [b": ping\n", b"\n"] * 2


def test_no_usage_mode(mock):
    url = mock(*INSTANT, "--no-usage").url
    assert "usage" not in chat(url).text + chat(url, stream=True, stream_options={"include_usage": True}).text


def test_a_slow_start_answers_503_and_then_serves(mock):
    assert ask(mock("--startup", "1h").url, "/health").status == 503
    url = mock("--startup", "100ms").url
    wait_until(lambda: ask(url, "/health").status == 200)
    assert complete(url).status == 200


def test_a_key_is_taken_in_each_protocols_own_header(mock):
    url = mock(*INSTANT, "--api-key", "made-up").url
    assert complete(url).status == complete(url, headers={"Authorization": "Bearer no"}).status == 401
    assert complete(url, headers={"x-goog-api-key": "made-up"}).status == 401
    assert complete(url, headers={"Authorization": "Bearer made-up"}).status == 200
    assert ask(url, "/v1beta/models", headers={"x-goog-api-key": "made-up"}).status == 200
    assert ask(url, "/v1/models", headers={"x-api-key": "made-up", "anthropic-version": "1"}).status == 200
    assert ask(url, "/health").status == 200


def test_tokens_are_traded_for_the_key_and_expire(mock):
    def bearer(url):
        grant = ask(url, "/auth/token", {}, {"Authorization": "Bearer made-up"}).json
        return {"Authorization": "Bearer " + grant["access_token"]}

    url = mock(*INSTANT, "--token-ttl", "1h", "--api-key", "made-up").url
    assert ask(url, "/auth/token", {}).status == 401
    assert complete(url, headers={"Authorization": "Bearer made-up"}).status == 401
    assert complete(url, headers=bearer(url)).status == 200

    url = mock(*INSTANT, "--token-ttl", "20ms").url
    headers = bearer(url)
    time.sleep(0.05)
    assert "expired" in complete(url, headers=headers).text


def test_signatures_cover_the_body(mock):
    url = mock(*INSTANT, "--signing-secret", "made-up").url
    body = b'{"prompt":"a"}'
    headers = {"x-signature": hmac.new(b"made-up", body, "sha256").hexdigest()}
    assert finish(start(url, "/v1/completions", body, headers)).status == 200
    assert finish(start(url, "/v1/completions", body + b" ", headers)).status == 403
