"""Past a limit of docs/limits.md, one request or file is refused, and the rest goes on."""

import gzip
import json

import pytest
from exchanges import measure
from harness import read_summary
from stub_server import chat_chunk

ITEMS = [{"prompt": word, "max_tokens": 3} for word in ("before", "PAST-THE-LIMIT", "after")]
MIB = 2**20


def endless_frame(exchange):
    exchange.begin()
    exchange.write("data: ")
    while True:
        exchange.write(b"x" * MIB)


def endless_event(exchange):
    exchange.begin()
    while True:
        exchange.write(b"data: xxxxxxxxx\n" * (MIB // 16))


def endless_pings(exchange):
    exchange.begin()
    while True:
        exchange.write(b": " + b"x" * MIB + b"\n\n")


def endless_headers(exchange):
    exchange.wfile.write(b"HTTP/1.1 200 OK\r\n")
    while True:
        exchange.wfile.write(b"x-filler: " + b"x" * 1000 + b"\r\n")


def endless_header(exchange):
    exchange.wfile.write(b"HTTP/1.1 200 OK\r\nx-filler: ")
    while True:
        exchange.wfile.write(b"x" * 4096)


def deep_json(exchange):
    exchange.begin()
    exchange.event(json.dumps(chat_chunk("a"))[:-1] + ', "x": ' + "[" * MIB + "]" * MIB + "}")
    exchange.end()


def endless_error_page(exchange):
    exchange.wfile.write(b"HTTP/1.1 500 Oops\r\nConnection: close\r\n\r\n")
    while True:
        exchange.wfile.write(b"x" * MIB)


@pytest.mark.parametrize("libcurl", [None, 1])
@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        (endless_frame, "malformed", "32 MiB; raise target.max_frame_bytes"),
        (endless_event, "malformed", "32 MiB; raise target.max_frame_bytes"),
        (endless_pings, "malformed", "256 MiB; raise target.max_reply_bytes"),
        (endless_headers, "malformed", "headers are over"),
        (endless_header, "malformed", "headers are over"),
        (deep_json, "malformed", "nested"),
        (endless_error_page, "http", "xxx"),
    ],
)
def test_a_reply_past_a_limit_fails_alone(benchlua, server, tmp_path, libcurl, answer, kind, words):
    stub = server(
        lambda exchange: answer(exchange) if b"PAST-THE-LIMIT" in exchange.body else exchange.stream()
    )
    run = measure(benchlua, tmp_path, stub.url, items=ITEMS, env={"BENCHLUA_LIBCURL": libcurl})
    assert [record["ok"] for record in run.records] == [True, False, True]
    error = run.records[1]["error"]
    assert error["kind"] == kind and words in error["message"]
    assert (run.folder / "requests.jsonl").stat().st_size < 16384


def test_a_target_may_set_its_own_limits(benchlua, server, tmp_path):
    stub = server(
        lambda exchange: exchange.stream(["x" * (4096 if b"PAST-THE-LIMIT" in exchange.body else 1)])
    )
    run = measure(benchlua, tmp_path, stub.url, items=ITEMS, max_frame_bytes=2048)
    assert [record["ok"] for record in run.records] == [True, False, True]


def test_tags_that_are_ids_are_capped_and_every_request_still_counts(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ mock = { ttft = 0 }, load = { requests = 300, concurrency = 8 },
      dataset = function(ctx)
        return { prompt = "Hi", max_tokens = 1, tags = { id = ctx.index, long = ("x"):rep(1e5) } } end })""")
    result = benchlua("run", path, "--mock", "--out", "run")
    summary = read_summary(tmp_path / "run")
    assert summary["requests"]["ok"] == 300 and len(summary["by_tag"]["id"]) == 200
    assert max(map(len, summary["by_tag"]["long"])) <= 200
    assert "some of id are only in the totals" in " ".join(result.out.split())


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("long.jsonl", lambda: b'{"prompt": "a"}\n{"prompt": "' + b"x" * 65 * MIB + b'"}\n', "long.jsonl:2"),
        ("open.csv", lambda: b'prompt\na\n"' + b"x\n" * 33 * MIB, "open.csv:3"),
        ("deep.json", lambda: b"[" * MIB, "nested"),
        ("bomb.jsonl.gz", lambda: gzip.compress(b"\n" * 16 * MIB) * 64, "unpack"),
    ],
)
def test_a_file_past_a_limit_is_refused_before_any_load(dry_run, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content())
    result = dry_run(f'bl.datasets.file("{name}")', expect=2)
    assert words in result.err and len(result.err) < 1000 and not result.out
