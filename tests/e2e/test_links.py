"""Every legal way to carry a response, and the usual ways to break one, on both of the wire's links."""

import json
import os
import signal
import time

import pytest
from exchanges import after_probe, measure
from stub_server import chat_chunk

BODY = f"data: {json.dumps(chat_chunk('a', 'stop'))}\n\ndata: [DONE]\n\n".encode()
SIZED = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x;note=1\r\n%s\r\n0\r\nX-Trailer: t\r\n\r\n" % (
    len(BODY),
    BODY,
)
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(params=["0", "1"], ids=["plain", "libcurl"])
def run(request, benchlua, server, tmp_path):
    def start(handler, count=2, **options):
        stub = server(after_probe(handler))
        options = {"load": {"requests": count, "concurrency": 1}, "expect": (0, 3), **options}
        result = measure(benchlua, tmp_path, stub.url, env={"BENCHLUA_LIBCURL": request.param}, **options)
        result.stub = stub
        return result

    return start


def raw(data, close=False, step=None):
    def answer(exchange):
        for at in range(0, len(data), step or len(data) or 1):
            exchange.wfile.write(data[at : at + (step or len(data))])
            time.sleep(0.001)
        if close:
            exchange.hang_up()

    return answer


@pytest.mark.parametrize("step", [None, 3])
@pytest.mark.parametrize(
    ("data", "close"),
    [
        (OK + SIZED, False),
        (OK + CHUNKED, False),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + OK + SIZED, False),
        (OK + b"Connection: close\r\n" + SIZED, True),
        (b"HTTP/1.0 200 OK\r\n\r\n" + BODY, True),
    ],
    ids=["sized", "chunked", "continue", "close", "until the end"],
)
def test_a_legal_response_is_read_and_its_connection_reused(run, data, close, step):
    result = run(raw(data, close, step))
    assert [(reply["ok"], reply["text"], reply["status"]) for reply in result.replies] == [
        (True, "a", 200)
    ] * 2
    assert len({request.peer for request in result.stub.requests}) == 1 + close
    assert result.summary["client"]["resends"] == 0


def test_headers_reach_the_session(run):
    headers = run(raw(OK + b"X-A: 1\r\nX-Empty:\r\nx-a: 2\r\nX-Last:  z \r\n" + SIZED, step=2)).reply[
        "headers"
    ]
    assert (headers["x-a"], headers["x-empty"], headers["x-last"]) == ("1, 2", "", "z")


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"", "connect"),
        (b"SSH-2.0-Server\r\n\r\n", "malformed"),
        (OK + b"Content-Length: 999\r\n\r\ndata: {", "truncated"),
        (OK + (b"X-Long: " + b"x" * 1000 + b"\r\n") * 400 + SIZED, "malformed"),
        (b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n", "http"),
    ],
    ids=["nothing", "not HTTP", "cut", "huge headers", "status"],
)
def test_a_broken_response_fails_by_kind(run, data, kind):
    assert [record["error"]["kind"] for record in run(raw(data, close=True)).records] == [kind] * 2


def test_a_large_request_and_odd_headers_arrive_whole(run):
    item = {"prompt": "é" * 2**22, "headers": {"X-Empty": "", "Host": "other.invalid"}}
    seen = run(lambda exchange: exchange.stream(), 1, items=[item], path="/v1/é").stub.requests[-1]
    assert seen.json["messages"][0]["content"] == item["prompt"]
    assert (seen.headers["X-Empty"], seen.headers.get_all("Host")) == ("", ["other.invalid"])
    assert seen.path.upper() == "/V1/%C3%A9"


def test_a_server_that_closes_after_every_reply_loses_no_request(run):
    result = run(lambda exchange: (exchange.stream(), exchange.hang_up()), 30)
    assert (result.summary["requests"]["ok"], len(result.stub.requests)) == (30, 31)


def test_tokens_keep_their_own_times(run):
    record = run(lambda exchange: exchange.stream(first=0.1, gap=0.1), 1).record
    assert record["ttft_ms"] >= 100 and record["e2el_ms"] >= 300 and len(record["itl_ms"]) == 2


def test_a_frame_that_comes_while_the_client_is_stopped_has_the_kernels_time(run, tmp_path):
    times = {}

    def answer(exchange):
        client = int((tmp_path / "pid").read_text().split()[0])
        exchange.begin()
        time.sleep(0.3)
        os.kill(client, signal.SIGSTOP)
        time.sleep(0.1)
        exchange.event(chat_chunk("a", "stop"))
        times["frame"] = time.monotonic() - exchange.at
        time.sleep(1)
        os.kill(client, signal.SIGCONT)
        time.sleep(0.3)
        exchange.event("[DONE]")
        exchange.end()

    lua = f"""local file = io.open("{tmp_path}/pid", "w")
      file:write(io.open("/proc/self/stat"):read("*a"))
      file:close()"""
    record = run(answer, 1, lua=lua, expect=(0, 4)).record
    assert record["ttft_ms"] == pytest.approx(times["frame"] * 1000, abs=400)
