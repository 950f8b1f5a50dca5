"""Every legal way to carry a response, and the usual ways to break one, on both of the wire's links."""

import gzip
import json
import os
import select
import signal
import socket
import struct
import subprocess
import time
import zlib

import pytest
from certificates import certificate, server_context
from exchanges import after_probe, measure
from stub_server import Exchange, chat_chunk

BODY = f"data: {json.dumps(chat_chunk('a', 'stop'))}\n\ndata: [DONE]\n\n".encode()
SIZED = b"Content-Length: %d\r\n\r\n%s" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x;note=1\r\n%s\r\n0\r\nX-Trailer: t\r\n\r\n" % (
    len(BODY),
    BODY,
)
OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"), "server")


@pytest.fixture(params=["plain", "tls", "libcurl"])
def run(request, benchlua, server, tmp_path, own):
    def start(handler, count=2, **options):
        stub = server(after_probe(handler), tls=server_context(own) if request.param == "tls" else None)
        options = {"load": {"requests": count, "concurrency": 1}, "expect": (0, 3), **options}
        env = {"BENCHLUA_LIBCURL": int(request.param == "libcurl")}
        result = measure(benchlua, tmp_path, stub.url, env=env, cacert=own.cert, **options)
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
        (b"HTTP/1.1 200\nContent-Length: %d\n\n%s" % (len(BODY), BODY), False),
        (OK + b"X Y : \x01\r\nX-Folded: a\r\n b\r\n" + SIZED, False),
        (OK + CHUNKED.replace(b";note=1", b"  "), False),
        (OK + CHUNKED.replace(b";note=1", b"; a = b;"), False),
        (OK + b"Content-Encoding: utf-8\r\n" + SIZED, False),
        (OK + b"Content-Encoding: gzip\r\n" + SIZED, False),
    ],
    ids=[
        "sized",
        "chunked",
        "continue",
        "close",
        "until the end",
        "bare LF",
        "odd headers",
        "padded size",
        "loose extension",
        "no encoding",
        "decoded on the way",
    ],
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


def encoded(name, body, status=OK):
    return status + b"Content-Encoding: %s\r\nContent-Length: %d\r\n\r\n%s" % (name, len(body), body)


def failures(result):
    return [(record["error"]["kind"], record["error"].get("code")) for record in result.records]


BROKEN = {
    "nothing": (b"", "truncated", "dropped"),
    "not HTTP": (b"SSH-2.0-Server\r\n\r\n", "malformed", "not_http"),
    "cut": (OK + b"Content-Length: 999\r\n\r\ndata: {", "truncated", "cut_short"),
    "huge headers": (
        OK + (b"X-Long: " + b"x" * 1000 + b"\r\n") * 400 + SIZED,
        "malformed",
        "headers_too_large",
    ),
    "damaged gzip": (encoded(b"gzip", b"\x1f" + BODY), "malformed", "encoding"),
    "cut gzip": (encoded(b"gzip", gzip.compress(BODY)[:30]), "truncated", "cut_short"),
    "brotli": (encoded(b"br", b"\x0b\x00\x80a\x03"), "malformed", "encoding"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_response_fails_by_kind_and_code(run, name):
    data, kind, code = BROKEN[name]
    assert failures(run(raw(data, close=True))) == [(kind, code)] * 2


def test_a_damaged_chunk_size_is_no_end_of_the_reply(run):
    assert failures(run(raw(OK + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n\r\n"), 1))[0][1] in (
        "not_http",
        "cut_short",
    )


def test_an_error_status_fails_as_http(run):
    result = run(raw(b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n", close=True))
    assert [kind for kind, _ in failures(result)] == ["http"] * 2


COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data[:20]) + gzip.compress(data[20:]),
    "deflate": zlib.compress,
    "Deflate": lambda data: zlib.compress(data)[2:-4],
    "zstd": lambda data: subprocess.run("zstd", input=data, capture_output=True, check=True).stdout,
}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_compressed_reply_or_error_is_read(run, name):
    def answer(exchange):
        body, status = (
            (BODY, OK) if exchange.number == 1 else (b'{"error": "no room"}', b"HTTP/1.1 500 No\r\n")
        )
        raw(encoded(name.encode(), COMPRESSORS[name](body), status), step=7)(exchange)

    good, bad = run(answer).replies
    assert (good["ok"], good["text"], bad["error"]["message"]) == (True, "a", "no room")


def test_a_compressed_stream_keeps_the_times_of_its_tokens(run):
    def answer(exchange):
        exchange.wfile.write(OK + b"Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n")
        packer = zlib.compressobj(wbits=31)
        first = f"data: {json.dumps(chat_chunk('z'))}\n\n".encode()
        exchange.write(packer.compress(first) + packer.flush(zlib.Z_SYNC_FLUSH))
        time.sleep(0.4)
        exchange.write(packer.compress(BODY) + packer.flush())
        exchange.end()

    assert run(answer, 1).record["itl_ms"][0] > 100


def test_the_size_limit_is_on_the_decompressed_reply(run):
    result = run(raw(encoded(b"gzip", gzip.compress(b":\n" * 2**22))), 1, max_reply_bytes=2**16)
    assert failures(result) == [("malformed", "reply_too_large")]


def reset(exchange):
    exchange.close_connection = True
    exchange.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    os.close(exchange.connection.detach())


@pytest.mark.parametrize(("seconds", "way"), [(0, "close"), (1, "close"), (1, "reset")])
def test_a_request_that_the_server_read_and_dropped_fails_and_is_not_resent(run, seconds, way):
    def answer(exchange):
        time.sleep(seconds)
        reset(exchange) if way == "reset" else exchange.hang_up()

    result = run(answer, 1)
    assert failures(result) == [("truncated", "dropped")]
    assert (len(result.stub.requests), result.summary["client"]["resends"]) == (2, 0)


def test_a_request_that_the_server_left_unread_is_resent(run):
    def answer(exchange):
        exchange.stream()
        select.select([exchange.connection], [], [])
        exchange.hang_up()

    result = run(answer, 9)
    assert (result.summary["requests"]["ok"], result.summary["client"]["resends"]) == (9, 8)
    assert len(result.stub.requests) == 10


def test_a_prompt_that_the_server_reads_slowly_shows_as_upload(run, monkeypatch):
    read = Exchange.do_POST

    def read_late(exchange):
        time.sleep(0.4 if int(exchange.headers["Content-Length"]) > 2**19 else 0)
        read(exchange)

    monkeypatch.setattr(Exchange, "do_POST", read_late)
    items = [{"prompt": "Hi"}, {"prompt": "word " * 2**18}]
    short, long = run(lambda exchange: exchange.stream(first=0.3), items=items).records
    assert short["upload_ms"] < short["ttft_ms"] - 250
    assert 390 < long["upload_ms"] < long["ttft_ms"]


def test_a_large_request_and_odd_headers_arrive_whole(run):
    item = {"prompt": "é" * 2**22, "headers": {"X-Empty": "", "Host": "other.invalid"}}
    seen = run(lambda exchange: exchange.stream(), 1, items=[item], path="/v1/é").stub.requests[-1]
    assert seen.json["messages"][0]["content"] == item["prompt"]
    assert (seen.headers["X-Empty"], seen.headers.get_all("Host")) == ("", ["other.invalid"])
    assert seen.path.upper() == "/V1/%C3%A9"


def test_a_server_that_closes_after_every_reply_loses_no_request(run):
    result = run(lambda exchange: (exchange.stream(), exchange.hang_up()), 30)
    assert (result.summary["requests"]["ok"], len(result.stub.requests)) == (30, 31)


def test_an_end_that_comes_with_a_later_reply_costs_no_resend(benchlua, server, tmp_path):
    def answer(exchange):
        last = exchange.number % 3 == 0
        # MSG_MORE holds the reply back, so that it shares a segment with the end.
        exchange.connection.sendall(OK + SIZED, socket.MSG_MORE if last else 0)
        if last:
            exchange.hang_up()

    (tmp_path / "loop.lua").write_text("""
        return require("benchlua").scenario({
          dataset = function() return "Hi" end,
          load = { requests = 12, concurrency = 1 },
        })""")
    flags = ("--url", server(after_probe(answer)).url, "--out", tmp_path / "run")
    benchlua("run", tmp_path / "loop.lua", *flags, expect=(0, 4))
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["requests"]["ok"], summary["client"]["resends"]) == (12, 0)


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


@pytest.mark.parametrize("forced", [0, 1])
def test_large_libraries_are_loaded_only_by_a_run_that_needs_them(benchlua, server, tmp_path, forced):
    (tmp_path / "maps.lua").write_text("""
        return require("benchlua").scenario({
          dataset = function() return "Hi" end,
          load = { requests = 1 },
          setup = function() assert(not io.open("/proc/self/maps"):read("*a"):find("libssl")) end,
          teardown = function() print(io.open("/proc/self/maps"):read("*a")) end,
        })""")
    flags = ("--url", server().url, "--out", tmp_path / "run")
    result = benchlua("run", tmp_path / "maps.lua", *flags, env={"BENCHLUA_LIBCURL": forced})
    assert ("libcurl.so" in result.out, "libmicrohttpd" in result.out) == (bool(forced), False)
