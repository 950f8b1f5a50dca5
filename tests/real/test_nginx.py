"""Servers behind nginx, with TLS and HTTP/2."""

import contextlib
import statistics

import pytest
from certificates import certificate
from exchanges import measure
from servers import free_port, nginx

SERVER = """
listen 127.0.0.1:{port} ssl http2;
ssl_certificate {own.cert}; ssl_certificate_key {own.key};
location /llm/ {{ proxy_pass {upstream}/; proxy_http_version 1.1; proxy_buffering off; }}"""


@pytest.fixture
def behind_nginx(tmp_path):
    """Gives the fields of a target that reaches `upstream` through nginx."""
    with contextlib.ExitStack() as stack:

        def start(upstream):
            own, port = certificate(tmp_path, "nginx"), free_port()
            stack.enter_context(nginx(tmp_path, SERVER.format(own=own, port=port, upstream=upstream)))
            return {"url": f"https://127.0.0.1:{port}/llm", "cacert": own.cert}

        yield start


@pytest.mark.parametrize("http2", [True, False], ids=["HTTP/2", "HTTP/1.1"])
def test_each_stream_keeps_its_own_times(benchlua, behind_nginx, mock, tmp_path, http2):
    paces = [(100 + 97 * i, 40 + 7 * i) for i in range(16)]
    items = [
        {"prompt": "a", "max_tokens": 12, "headers": {"x-mock-ttft": f"{ttft}ms", "x-mock-itl": f"{itl}ms"}}
        for ttft, itl in paces
    ]
    load = {"requests": 16, "concurrency": 16}
    run = measure(benchlua, tmp_path, items=items, load=load, http2=http2, **behind_nginx(mock().url))
    seen = [line.split() for line in (tmp_path / "access.log").read_text().splitlines() if "/chat/" in line]
    assert {protocol for _, protocol, _ in seen} == {"HTTP/2.0" if http2 else "HTTP/1.1"}
    assert len({connection for connection, _, _ in seen}) == (1 if http2 else 16)
    pairs = list(zip(run.records, paces, strict=True))
    first = [record["ttft_ms"] - ttft for record, (ttft, _) in pairs]
    gaps = [abs(gap - itl) for record, (_, itl) in pairs for gap in record["itl_ms"]]
    print(f"median error: ttft {statistics.median(first):.2f} ms, itl {statistics.median(gaps):.2f} ms")
    assert len(gaps) == 16 * 11
    assert min(first) > 0
    assert statistics.median(first) < 90  # the next stream's first token is 97 ms later
    assert statistics.median(gaps) < 7


def test_llama_server_says_the_same_through_it(benchlua, behind_nginx, llama_server, tmp_path):
    llama = llama_server("--ctx-size", 1024)
    items = [{"prompt": f"Count from {n} up.", "max_tokens": 6, "ignore_eos": True} for n in range(3)]
    load = {"requests": 3, "concurrency": 3}
    through = measure(benchlua, tmp_path, items=items, load=load, http2=True, **behind_nginx(llama.url))
    direct = measure(benchlua, tmp_path, llama.url, items=items, load=load)
    assert through.summary["tokens"]["output"] == direct.summary["tokens"]["output"] == 18
    assert through.summary["tokens"]["input"] == direct.summary["tokens"]["input"]
    assert {record["http_version"] for record in through.records} == {2}
