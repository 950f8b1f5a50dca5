"""Figures scraped from vLLM's /metrics, against the load that was sent."""

import pytest
from harness import read_summary
from witness import on

SCENARIO = """return bl.scenario({
  target = { backend = "vllm", url = "%s", api_key = "%s" },
  dataset = %s, load = { %s }, scrape = { every = "250ms" }, setup = function(ctx) ctx:reset_cache() end,
})"""


@pytest.fixture
def summary(benchlua, scenario, vllm, model, tmp_path):
    def run(dataset, load):
        path = scenario(SCENARIO % (vllm.url, vllm.target.get("api_key", "none"), dataset, load))
        benchlua("run", path, "--tokenizer", model, "--out", tmp_path / "out")
        return read_summary(tmp_path / "out")

    return run


@on("parsers", "rust")
def test_a_steady_load_shows_in_every_figure(summary):
    dataset = "bl.datasets.prefix({ groups = 1, input_tokens = 512, share = 0.5, output_tokens = 60 })"
    ours = summary(dataset, "concurrency = 6, requests = 24")
    server, throughput = ours["server"], ours["throughput"]
    assert ours["tokens"]["input"] == 24 * 512
    assert server["running_requests"]["max"] == 6
    assert server["queue_length"]["p50"] == 0
    assert server["output_tokens_per_s"]["mean"] == pytest.approx(throughput["output_tokens_per_s"], rel=0.1)
    # Prompts are counted in four bursts, of which the first may come before the first scrape.
    assert 0.7 < server["input_tokens_per_s"]["mean"] / throughput["input_tokens_per_s"] < 1.15
    assert server["cache_hit_rate"]["mean"] == pytest.approx(ours["cache_hit_rate"], abs=0.05)
    assert ours["cache_hit_rate"] == pytest.approx(0.5, abs=0.1)
    # One shared prefix and six own parts, in whole blocks, of 100,000 tokens.
    assert server["kv_cache_usage"]["max"] == pytest.approx((256 + 6 * 320) / 100_000, rel=0.1)
    assert server["preemptions_per_s"]["max"] == 0


@on("plain")
def test_a_full_kv_cache_shows_as_a_queue_and_preemptions(summary, vllm):
    """Eight of these prompts fit in the 8,192 tokens, for long enough to be scraped, and their replies do not."""
    ours = summary("bl.datasets.random({ input_tokens = 900, output_tokens = 130 })", "requests = 10")
    server, own = ours["server"], vllm.finished()[-10:]
    assert ours["tokens"]["output"] == sum(request["output_tokens"] for request in own) == 1300
    assert server["running_requests"]["max"] == 8
    assert 2 <= server["queue_length"]["max"] <= 10
    assert server["kv_cache_usage"]["max"] > 0.9
    preemptions = sum(request["preemptions"] for request in own)
    assert preemptions > 0
    assert server["preemptions_per_s"]["mean"] * ours["duration_s"] == pytest.approx(preemptions, rel=0.35)
