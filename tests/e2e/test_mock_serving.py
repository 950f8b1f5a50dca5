"""The mock as a program and as an HTTP server."""

import os
import signal
import socket
import subprocess
import time
from urllib.parse import urlsplit

import pytest
from harness import BINARY, read_lines, wait_until
from mock_client import ask, complete, finish, metrics, start

INSTANT = ("--ttft", "0", "--itl", "0")
BODY = b'{"prompt":"a","max_tokens":2,"stream":true}'


def post(extra=b"", version=b"1.1"):
    return b"POST /v1/completions HTTP/%s\r\n%sContent-Length: %d\r\n\r\n" % (version, extra, len(BODY))


def connect(url):
    parts = urlsplit(url)
    return socket.create_connection((parts.hostname, parts.port), timeout=60)


def exchange(client, data):
    """Sends bytes and reads until the server closes."""
    with client, client.makefile("rb") as reader:
        client.sendall(data)
        return reader.read()


def test_status_lines_have_the_usual_words(mock):
    url = mock(*INSTANT).url
    for path, line in ((b"health", b"200 OK"), (b"nowhere", b"404 Not Found")):
        assert exchange(connect(url), b"GET /%s HTTP/1.0\r\n\r\n" % path).startswith(
            b"HTTP/1.1 %s\r\n" % line
        )


def test_help_gives_defaults(benchlua):
    out = benchlua("mock", "--help").out
    assert "(default: 8000)" in out and "(default: 127.0.0.1)" in out and "--capacity" in out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tttf", "1"], "unknown option '--tttf'"),
        (["--ttft", "fast"], "--ttft needs a time such as 20ms"),
        (["--itl=-1ms"], "--itl needs a time"),
        (["--itl", "nan"], "--itl needs a time"),
        (["--ttft"], "--ttft needs a time"),
        (["--port", "70000"], "0 to 65535"),
        (["--jitter", "5"], "a share from 0 to 1"),
        (["--tokens-per-chunk", "0"], "from 1"),
        (["--fault", "500=70%,429=40%"], "add up to at most 1"),
        (["--fault", "200"], "400 to 599"),
        (["--log", "no/such/log"], "cannot write the --log file no/such/log"),
        (["--unix", "x" * 200], "too long"),
        (["--tokenizer", "none.json"], "none.json: No such file"),
        (["--tokenizer", "."], "the path of a tokenizer.json"),
    ],
)
def test_bad_flags_are_named(benchlua, flags, words):
    assert words in benchlua("mock", "--port", 0, *flags, expect=2).err


def test_a_taken_port_names_the_cure(mock, benchlua):
    assert "choose another --port" in benchlua("mock", "--port", urlsplit(mock().url).port, expect=2).err


def test_ipv6(mock):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    url = mock("--host", "::1").url
    assert url.startswith("http://[::1]:") and complete(url).status == 200


def test_a_unix_socket_is_served_and_removed(mock, tmp_path, monkeypatch):
    process = mock("--unix", "mock.sock")
    monkeypatch.chdir(tmp_path)
    client = socket.socket(socket.AF_UNIX)
    client.connect("mock.sock")
    assert b"[DONE]" in exchange(client, post(b"Connection: close\r\n") + BODY)
    process.terminate()
    assert process.wait() == 0 and not os.path.exists("mock.sock")


def test_it_stops_cleanly_with_requests_running_and_queued(mock):
    process = mock("--ttft", "1h", "--capacity", 2, "--ping", "1ms")
    held = [start(process.url, "/v1/completions", BODY) for _ in range(5)]
    wait_until(lambda: metrics(process.url)["num_requests_waiting"] == len(held) - 2)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0


def test_it_goes_with_its_parent():
    script = '"$0" mock --port 0 --exit-with-parent & read -r _'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", script, BINARY], **pipes) as parent:
        assert parent.stdout.readline().startswith(b"listening on ")
        assert parent.communicate(b"\n", timeout=60)[0] == b"", "the pipe ends only when the mock does"


def test_base_path(mock):
    url = mock("--base-path", "/gw/").url
    assert [ask(url, path).status for path in ("/gw/health", "/health", "/gwx/health")] == [200, 404, 404]


def test_the_log_has_each_request_and_no_credentials(mock, tmp_path):
    url = mock(*INSTANT, "--log", tmp_path / "log").url
    complete(
        url, "line\nbreak", {"Authorization": "Bearer made-up", "X-Api-Key": "made-up", "X-Team": "blue"}
    )
    ask(url, "/nowhere?key=made-up")
    first, second = read_lines(tmp_path / "log")
    assert (first["path"], first["body"]["prompt"], first["in_flight"]) == (
        "/v1/completions",
        "line\nbreak",
        1,
    )
    assert first["headers"]["x-team"] == "blue" and abs(first["unix_s"] - time.time()) < 600
    assert (second["method"], second["body"], second["in_flight"]) == ("GET", None, 0)
    assert first["at_s"] < second["at_s"] and "made-up" not in (tmp_path / "log").read_text()


def test_pipelined_requests_are_answered_in_turn(mock):
    text = exchange(connect(mock().url), (post() + BODY) * 2 + post(b"Connection: close\r\n") + BODY)
    assert [part.count(b"[DONE]") for part in text.split(b"HTTP/1.1 200 OK")] == [0, 1, 1, 1]


def test_http_1_0_gets_no_chunks(mock):
    text = exchange(connect(mock().url), post(version=b"1.0") + BODY)
    assert b"chunked" not in text and text.endswith(b"data: [DONE]\n\n")


def test_expect_continue(mock):
    client = connect(mock().url)
    client.sendall(post(b"Expect: 100-continue\r\nConnection: close\r\n"))
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    assert b"[DONE]" in exchange(client, BODY)


def test_bad_requests_are_refused_and_the_server_goes_on(mock):
    url = mock(*INSTANT).url
    assert exchange(connect(url), b"hello\r\n\r\n").startswith(b"HTTP/1.1 400")
    assert exchange(connect(url), b"POST / HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n").startswith(
        b"HTTP/1.1 413"
    )
    assert "not JSON" in ask(url, "/v1/completions", b'{"prompt":').text
    assert "JSON object" in ask(url, "/v1/completions", b"[]").text
    assert "'max_tokens' must be a whole number" in complete(url, max_tokens="5").text
    assert "at least 1" in complete(url, max_tokens=0).text
    assert ask(url, "/v1/completions").status == 405
    assert complete(url).status == 200


def test_a_reader_that_waits_gets_a_long_reply_whole(mock):
    connection = start(
        mock(*INSTANT).url, "/v1/completions", {"prompt": "a", "max_tokens": 60000, "stream": True}
    )
    time.sleep(0.2)
    assert finish(connection).text.count('"choices"') == 60000


def test_hundreds_of_streams_at_once(mock):
    url = mock("--ttft", "50ms").url
    connections = [start(url, "/v1/completions", BODY) for _ in range(500)]
    assert all(len(finish(connection).events) == 2 for connection in connections)
