"""vLLM behind nginx, LiteLLM's proxy and SGLang's router."""

import pytest
from harness import read_summary
from witness import assert_same_times, on

GATED = """return bl.scenario({
  dataset = function() return { prompt = "Go on.", max_tokens = 64 } end,
  load = { requests = 4, concurrency = 4 },
  thresholds = { "tpot.p50 < 1s" },
})"""


@on("tool-parser")
@pytest.mark.parametrize(
    ("gateway", "backend"),
    [
        ("litellm", "openai-chat"),
        ("litellm", "openai"),
        ("litellm", "openai-responses"),
        ("litellm", "anthropic"),
        ("sglang_router", "openai-chat"),
        ("sglang_router", "openai"),
    ],
)
def test_a_gateway_keeps_the_counts_and_the_pace(benchlua, tmp_path, vllm, behind, gateway, backend):
    replies = ["text", "bundles", "end tokens"] + ["tool call"] * (backend != "openai")
    # LiteLLM spends milliseconds on each chunk, and falls behind with many streams.
    measured = behind(gateway, vllm).measure_each_reply(benchlua, tmp_path, replies, rate=3, backend=backend)
    for reply, pairs in measured.items():
        print(reply)
        assert_same_times(pairs)


@on("plain")
@pytest.mark.parametrize("backend", ["openai-chat", "openai-responses", "anthropic"])
def test_nginx_passes_the_python_front_ends_chunks_on(benchlua, tmp_path, vllm, behind, backend):
    measured = behind("nginx", vllm).measure_each_reply(benchlua, tmp_path, ["text"], backend=backend)
    assert_same_times(measured["text"])


@on("rust")
@pytest.mark.parametrize("backend", ["openai-chat", "openai", "openai-responses"])
def test_a_stream_that_nginx_buffers_is_named_and_passes_no_gate(
    benchlua, scenario, tmp_path, vllm, behind, backend
):
    """nginx asks in HTTP/1.0, so this front end sends no chunks, and nginx waits for each buffer to fill."""
    url = behind("nginx", vllm).url
    run = benchlua("run", scenario(GATED), "--url", url, "--backend", backend, "--out", "out", expect=1)
    summary = read_summary(tmp_path / "out")
    assert summary["tokens"]["output"] == 4 * 64
    assert [summary["metrics"][name]["unsound"]["reason"] for name in ("tpot_ms", "itl_ms")] == [
        "buffering"
    ] * 2
    assert "proxy_buffering" in run.out + run.err
