"""A WEKA replay on vLLM, whose chat template and prefix cache are the witnesses."""

import pytest
from harness import read_records, read_summary
from recordings import call, growing, subagent, weka, write
from witness import on


def session(name):
    """With a subagent, and a history that is rewritten half-way."""
    requests = [call(2 * i, range(14 + 4 * i), out=20, tail=9 * i, api_time=1) for i in range(4)]
    requests.append(subagent(8, [call(2 * i, range(100, 108 + 3 * i), out=20, api_time=1) for i in range(2)]))
    requests += [
        call(20 + 2 * i, [*range(16), *range(200, 203 + 3 * i)], out=20, api_time=1) for i in range(3)
    ]
    return weka(requests, name)


def replay(benchlua, tmp_path, vllm, sessions):
    path, before = write(tmp_path / "trace.jsonl", sessions), len(vllm.finished())
    benchlua("replay", path, "--url", vllm.url, "--max-think", "50ms", "--out", "r")
    own = [request for request in vllm.finished()[before:] if request["max_tokens"] > 1]
    return read_summary(tmp_path / "r"), read_records(tmp_path / "r"), own


@on("plain")
def test_with_room_in_the_cache_the_hit_rate_is_the_ideal(benchlua, tmp_path, vllm):
    sessions = [session(name) for name in "ab"]
    summary, records, own = replay(benchlua, tmp_path, vllm, sessions)
    recorded = [c for s in sessions for r in s["requests"] for c in r.get("requests", [r])]
    lengths = sorted((c["in"], c["out"]) for c in recorded)
    assert sorted((r["input_tokens"], r["output_tokens"]) for r in own) == lengths
    assert sorted((r["input_tokens"], r["output_tokens"]) for r in records) == lengths
    hit_rate = sum(r["cached_tokens"] for r in own) / sum(r["input_tokens"] for r in own)
    assert summary["cache_hit_rate"] == pytest.approx(hit_rate)
    assert summary["ideal_cache_hit_rate"] == pytest.approx(hit_rate, abs=0.02) and hit_rate > 0.65
    assert "cache_miss" not in [reason["cause"] for reason in summary["why"]]
    assert not [warning for warning in summary["warnings"] if "cached" in warning]


@on("plain")
def test_with_a_small_cache_it_falls_and_the_run_says_why(benchlua, tmp_path, vllm):
    """Six contexts of over 3,000 tokens do not fit the cache of 8,192."""
    summary, _, _ = replay(benchlua, tmp_path, vllm, [growing(name, 4, 48, 2, 1, out=4) for name in "abcdef"])
    assert summary["ideal_cache_hit_rate"] > 0.7 and summary["cache_hit_rate"] < 0.4
    assert "cache_miss" in [reason["cause"] for reason in summary["why"]]
