"""The example scenarios against llama.cpp's server."""

from harness import ROOT, read_records, read_summary
from study_runs import conduct

SCENARIOS = ROOT / "scenarios"
LONG = 1800


def target(server):
    return ("--url", server.url, "--tokenizer", server.tokenizer)


def test_capacity_finds_a_rate_that_passes_and_one_that_fails(benchlua, llama_server, tmp_path):
    # On a CPU, a prompt of under 64 tokens is several times slower.
    command = (SCENARIOS / "capacity.lua", *target(llama_server()), "-p", "input=72", "-p", "output=4")
    # The limits follow from this machine's speed for one request at a time.
    alone = ("--rate", "inf", "--concurrency", "1", "--requests", "3", "--out", "alone")
    benchlua("run", *command, *alone, expect=(0, 1, 4), timeout=LONG)
    reply_ms = read_summary(tmp_path / "alone")["metrics"]["e2el_ms"]["p50"]
    limits = ("-p", f"ttft={4 * reply_ms:.0f}ms", "-p", f"tpot={4 * reply_ms:.0f}ms", "--requests", "20")
    over = ("--over", f"rate={200 / reply_ms:.2f}..{50000 / reply_ms:.2f}", "--precision", "99%")
    over += ("--max-length", "1")
    result = conduct(benchlua, tmp_path / "s", "search", *command, *limits, *over, timeout=LONG)
    print(result.out)
    best = result.study["best"]
    assert best["value"] < best["fails_at"] <= 2 * best["value"]
    assert read_summary(tmp_path / "s" / best["dir"])["metrics"]["ttft_ms"]["p99"] < 4 * reply_ms + 1


def test_chat_feeds_real_replies_back_and_later_turns_hit_the_cache(benchlua, llama_server, tmp_path):
    flags = ("-p", "think=0.2", "-p", "output=24", "--requests", "6", "--concurrency", "1", "--rate", "inf")
    result = benchlua(
        "run", SCENARIOS / "chat.lua", *target(llama_server()), *flags, "--out", "run", timeout=LONG
    )
    print(result.out)
    summary, records = read_summary(tmp_path / "run"), read_records(tmp_path / "run")
    assert summary["sessions"]["ok"] == 6 and summary["requests"]["failed"] == 0
    later = [(a, b) for a, b in zip(records, records[1:], strict=False) if b["turn"] > 1]
    assert later
    for earlier, turn in later:
        assert turn["input_tokens"] > earlier["input_tokens"] + earlier["output_tokens"]
        assert turn["cached_tokens"] >= earlier["input_tokens"]


def test_the_cache_study_shows_the_cache_working(benchlua, llama_server, tmp_path_factory, tmp_path):
    server = llama_server("--slot-save-path", tmp_path_factory.mktemp("slots"), "--parallel", "4")
    # On a CPU it is ten times slower for under 64 new tokens, which would hide a cache hit.
    sizes = ("-p", "input=700", "-p", "requests=3", "-p", "prefixes=1", "--concurrency", "1")
    flags = (*target(server), "--backend", "llamacpp", *sizes, "--over", "share=0,0.5,0.9", "--out", "s")
    result = benchlua("sweep", SCENARIOS / "prefix-cache.lua", *flags, timeout=LONG)
    print(result.out)
    points = [point["summary"] for point in read_summary(tmp_path / "s")["points"]]
    for summary, share in zip(points, (0, 0.5, 0.9), strict=True):
        assert abs(summary["cache_hit_rate"] - share) < 0.1
    assert points[0]["metrics"]["ttft_ms"]["p50"] > 2 * points[2]["metrics"]["ttft_ms"]["p50"]
