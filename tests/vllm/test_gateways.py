"""vLLM behind nginx, LiteLLM's proxy and SGLang's router."""

import pytest
from harness import read_summary
from witness import assert_each_reply_has_its_times, on

GATED = """return bl.scenario({
  dataset = function() return { prompt = "Go on.", max_tokens = 64 } end,
  load = { requests = 4, concurrency = 4 },
  thresholds = { "tpot.p50 < 1s" },
})"""


@on("tool-parser")
@pytest.mark.parametrize(
    ("gateway", "backend", "replies"),
    [
        ("litellm", "openai-chat", ["bundles", "end tokens", "tool call"]),
        ("litellm", "openai", ["end tokens"]),
        ("litellm", "openai-responses", ["text"]),
        ("litellm", "anthropic", ["text"]),
        ("sglang_router", "openai-chat", ["text", "bundles", "end tokens", "tool call"]),
        ("sglang_router", "openai", ["text", "bundles", "end tokens"]),
    ],
)
def test_a_gateway_keeps_the_counts_and_the_pace(benchlua, tmp_path, vllm, behind, gateway, backend, replies):
    # LiteLLM spends milliseconds on each chunk, and falls behind with several streams.
    options = {"backend": backend, "concurrency": 1 if gateway == "litellm" else None}
    assert_each_reply_has_its_times(
        behind(gateway, vllm).measure_each_reply(benchlua, tmp_path, replies, **options)
    )


@on("plain")
@pytest.mark.parametrize("backend", ["openai-chat", "openai-responses", "anthropic"])
def test_nginx_passes_the_python_front_ends_chunks_on(benchlua, tmp_path, vllm, behind, backend):
    measured = behind("nginx", vllm).measure_each_reply(benchlua, tmp_path, ["text"], backend=backend)
    assert_each_reply_has_its_times(measured)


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
