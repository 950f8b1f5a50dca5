"""`benchlua verify` on a real, weak model."""

import http.client
import re

from harness import read_summary

SMALL = ("--requests", 24, "--concurrency", 4, "--input", 8, "--out", "out")


def test_a_sound_server_passes(benchlua, llama_server, tmp_path):
    benchlua("verify", llama_server("--parallel", 4).url, *SMALL, timeout=900)
    summary = read_summary(tmp_path / "out")
    assert (summary["leaks"], summary["loaded"]["replies"]) == (0, 24) and summary["idle"]["wrong"] < 0.8


def test_a_proxy_that_swaps_one_reply_is_caught(benchlua, llama_server, server, tmp_path):
    llama, with_a_code = llama_server("--parallel", 4), []

    def proxy(exchange):
        upstream = http.client.HTTPConnection("127.0.0.1", llama.port)
        upstream.request("POST", exchange.path, exchange.body, {"Content-Type": "application/json"})
        response = upstream.getresponse()
        body = response.read()
        said = b"".join(re.findall(rb'"content":"([^"]*)"', body))
        if re.search(rb"code is (\d+)", exchange.body)[1] in said:
            with_a_code.append(body)
        body = with_a_code[0] if exchange.number == 40 else body
        exchange.reply(response.status, body, {"Content-Type": response.headers["Content-Type"]})

    benchlua("verify", server(proxy).url, "--tokenizer", llama.tokenizer, *SMALL, expect=1, timeout=900)
    assert read_summary(tmp_path / "out")["leaks"] == 1
