"""The files of scenarios/, shortened by their own parameters, each shown to do what it says."""

import base64
import shutil
from collections import Counter
from itertools import pairwise

import pytest
from harness import ROOT, read_lines, read_records, read_summary
from study_runs import conduct, values_of

# An example's limits are not meant for the mock, so a figure may lie so near one that noise leaves it open.
JUDGED = (0, 1, 4)


def example(name):
    return ROOT / "scenarios" / f"{name}.lua"


def mock_options(*flags):
    return ["--mock", *(word for flag in flags for word in ("--mock-option", flag))]


@pytest.fixture
def run(benchlua, tmp_path):
    """The result also has `summary`, `records`, and `bodies` as the mock got them."""

    def start(name, *flags, mock=("itl=0.2ms",), expect=0):
        options = mock_options(f"log={tmp_path}/mock.log", *mock)
        result = benchlua("run", example(name), *options, "--out", "run", *flags, expect=expect)
        result.summary, result.records = read_summary(tmp_path / "run"), read_records(tmp_path / "run")
        seen = [line for line in read_lines(tmp_path / "mock.log") if line["body"] and "/v1/" in line["path"]]
        result.bodies = [line["body"] for line in seen]
        assert result.summary["complete"]
        return result

    return start


def test_every_example_is_in_the_docs_and_in_a_test():
    page, tests = (ROOT / "docs/scenarios.md").read_text(), (ROOT / "tests/e2e/test_scenarios.py").read_text()
    for path in (ROOT / "scenarios").glob("*.lua"):
        assert f"scenarios/{path.name}" in page
        assert path.stem == "hello" or f'"{path.stem}"' in tests


def test_capacity(benchlua, tmp_path):
    # One slot for 50 ms: 20 requests a second.
    flags = (
        "-p",
        "output=2",
        "-p",
        "tpot=1s",
        "--requests",
        "24",
        "--precision",
        "99%",
        "--over",
        "rate=12..400",
    )
    mock = mock_options("capacity=1", "ttft=49ms", "itl=1ms")
    result = conduct(benchlua, tmp_path / "s", "search", example("capacity"), *mock, *flags)
    assert 12 <= result.study["best"]["value"] < result.study["best"]["fails_at"] < 100
    assert "highest rate that meets the SLO" in result.words


def test_ci_gate(benchlua, tmp_path):
    short = (example("ci-gate"), "--requests", "4", "--concurrency", "16")
    fast = mock_options("tokens-per-chunk=32", "ttft=50ms", "itl=50ms")
    conduct(benchlua, tmp_path / "old", "run", *short, *fast, "--repeat", "2", "--strict", "-p", "gate=false")
    (tmp_path / "baseline").mkdir()
    shutil.copy(tmp_path / "old/summary.json", tmp_path / "baseline")

    def passes(name, *flags):
        mock = mock_options("tokens-per-chunk=32", *flags)
        benchlua("run", *short, *mock, "--baseline", "baseline", "--out", name, expect=JUDGED)
        return {t["figure"]: t["pass"] for t in read_summary(tmp_path / name)["thresholds"]}

    assert passes("faster", "ttft=0", "itl=0")["ttft.p50"]
    slower = passes("slower", "ttft=400ms", "itl=400ms")
    assert [name for name, passed in slower.items() if passed] == ["error_rate"]


def check_histories(result):
    """Each later turn is the one before it, a reply of the mock's, and a new question."""
    histories = [body["messages"] for body in result.bodies]
    later = [messages for messages in histories if len(messages) > 2]
    assert len(later) == sum(r["turn"] > 1 for r in result.records) > 0
    for messages in later:
        assert messages[:-2] in histories and messages[-2]["role"] == "assistant"
        assert len(messages[-2]["content"].split()) == 32


def test_chat(run):
    result = run("chat", "-p", "think=0.05", "-p", "output=32", "--requests", "6", "--rate", "50")
    check_histories(result)
    turns = result.summary["by_tag"]["turn"]
    assert turns["2"]["cache_hit_rate"] > turns["1"]["cache_hit_rate"]
    assert all(b["due_s"] > a["end_s"] for a, b in pairwise(result.records) if b["turn"] > 1)
    assert "By turn" in result.out and "cached" in result.out.split("By turn")[1].split("\n")[0]


@pytest.mark.parametrize("name", ["sharegpt.json", "mt-bench.jsonl"])
def test_chat_on_the_public_sets(run, shared, name):
    flags = ("-p", f"data={shared('data/' + name)}", "-p", "think=0.01", "-p", "output=32")
    check_histories(run("chat", *flags, "--requests", "10", "--rate", "50"))


def test_agent(run):
    result = run("agent", "--requests", "2")
    assert result.summary["custom"]["steps"]["mean"] == 4 and result.summary["sessions"]["ok"] == 2
    sizes = [r["input_tokens"] for r in result.records if r["session"] == 1]
    assert all(later - earlier >= 400 for earlier, later in pairwise(sizes))
    call, answer = max((body["messages"] for body in result.bodies), key=len)[-2:]
    assert (answer["role"], answer["tool_call_id"]) == ("tool", call["tool_calls"][0]["id"])
    assert "shorter than asked" not in result.out


def test_an_agent_that_never_answers_fails(run):
    assert run("agent", "--requests", "1", "-p", "steps=2").summary["sessions"]["failed"] == 1


def test_rag(benchlua, mock, tmp_path):
    names = ("embed", "rerank", "generate")
    flags = [f"--param={name}={mock('--itl', '0.2ms', '--log', name).url}" for name in names]
    benchlua("run", example("rag"), *flags, "--requests", "3", "--rate", "50", "--out", "run")
    summary, records = read_summary(tmp_path / "run"), read_records(tmp_path / "run")
    assert [r["tags"]["target"] for r in records] == [*names] * 3 and all(r["ok"] for r in records)
    for name, path in zip(names, ("embeddings", "rerank", "chat/completions"), strict=True):
        assert sum(line["path"] == f"/v1/{path}" for line in read_lines(tmp_path / name)) == 1 + 3
    waits = [
        last["due_s"] - first["due_s"] + last["ttft_ms"] / 1000
        for first, last in zip(records[::3], records[2::3], strict=True)
    ]
    assert summary["custom"]["first_word_s"]["mean"] == pytest.approx(sum(waits) / 3, abs=1e-3)


@pytest.mark.parametrize(("budget", "share"), [(600, 1), (0.05, 0)])
def test_voice_agent(run, budget, share):
    # Each of the three steps takes over 20 ms, so only their sum must exceed 50 ms.
    result = run("voice-agent", "--requests", "2", "--rate", "50", "-p", f"budget={budget}", expect=JUDGED)
    records, custom = result.records, result.summary["custom"]
    assert [r["tags"]["target"] for r in records] == ["listen", "think", "speak"] * 2
    waits = [
        last["due_s"] - first["due_s"] + last["ttft_ms"] / 1000
        for first, last in zip(records[::3], records[2::3], strict=True)
    ]
    assert custom["voice_to_voice_s"]["mean"] == pytest.approx(sum(waits) / 2, abs=1e-3)
    assert custom["within_budget"]["mean"] == share
    assert result.summary["thresholds"][0]["pass"] == bool(share)


def test_video(run):
    # The mock's job takes ttft and 50 steps: 120 ms.
    flags = ("--requests", "2", "-p", "poll=0.02")
    summary = run("video", *flags, mock=("itl=2ms",), expect=(0, 4)).summary
    assert (summary["sessions"]["ok"], summary["requests"]["sent"]) == (2, 2)
    assert summary["metrics"]["session_time_ms"]["min"] >= 120
    assert summary["custom"]["video_rtf"]["min"] >= 0.12 / 4
    late = run("video", *flags, "-p", "give_up=0", "--out", "late", mock=("itl=1h",), expect=(1, 4))
    assert "the job took too long" in late.out


def test_long_prompts(benchlua, tmp_path):
    benchlua("run", example("long-prompts"), "--mock", "--duration", "1.5s", "--out", tmp_path / "run")
    workloads = read_summary(tmp_path / "run")["by_tag"]["workload"]
    # A document's prefill takes 180 ms, in one step.
    assert workloads["documents"]["metrics"]["ttft_ms"]["min"] > 180
    assert workloads["chat"]["requests"]["ok"] > 0


def test_tenants(benchlua, tmp_path):
    mock = mock_options("capacity=4", "ttft=100ms", "itl=0", "tokens-per-chunk=64")
    flags = ("--over", "batch=1,32", "--duration", "1s", "--out", "s")
    benchlua("sweep", example("tenants"), *mock, *flags, expect=1)
    quiet, noisy = (
        p["summary"]["by_tag"]["workload"]["chat"] for p in read_summary(tmp_path / "s")["points"]
    )
    assert noisy["metrics"]["ttft_ms"]["p50"] > 2 * quiet["metrics"]["ttft_ms"]["p50"]


def test_trace(run):
    result = run("trace", "-p", "speed=4", expect=JUDGED)
    rows = read_lines(ROOT / "datasets/trace.jsonl")
    assert [r["due_s"] for r in result.records] == pytest.approx(
        [r["timestamp"] / 4000 for r in rows], abs=1e-4
    )
    assert [r["input_tokens"] for r in result.records] == [r["input_length"] for r in rows]
    assert result.summary["cache_hit_rate"] > 0.3


def test_lora(run):
    result = run(
        "lora", "--requests", "200", "--rate", "200", mock=("tokens-per-chunk=64", "lora-load=300ms")
    )
    counts = Counter(body["model"] for body in result.bodies)
    assert counts.most_common(1)[0][0] == "adapter-1" and len(counts) > 25
    tiers = result.summary["by_tag"]["tier"]
    assert tiers["rare"]["metrics"]["ttft_ms"]["mean"] > tiers["popular"]["metrics"]["ttft_ms"]["mean"] + 50


def test_gateway(run, tmp_path):
    mock = ("itl=0.2ms", "token-ttl=2s", "fault=429=25%", "retry-after=1s")
    result = run("gateway", "--duration", "2.5s", mock=mock, expect=JUDGED)
    assert {r["status"] for r in result.records} == {200, 429}
    assert sum(line["path"] == "/auth/token" for line in read_lines(tmp_path / "mock.log")) >= 3
    retried = [(a, b) for a, b in pairwise(result.records) if b["turn"] > 1]
    assert retried and all(b["due_s"] - a["end_s"] == pytest.approx(1, abs=1e-3) for a, b in retried)
    assert result.summary["custom"]["retries"]["sum"] == len(retried)
    assert not any("a-made-up-secret" in path.read_text() for path in (tmp_path / "run").iterdir())


def test_daily(run):
    result = run("daily", "-p", "hour=0.15", "-p", "peak=100", mock=("tokens-per-chunk=48",), expect=JUDGED)
    sent = {name: group["requests"]["sent"] for name, group in result.summary["by_tag"]["stage"].items()}
    expected = {"night": 9, "morning": 36, "spike": 60, "afternoon": 75, "evening": 36}
    assert sent == {name: pytest.approx(count, abs=3 * count**0.5) for name, count in expected.items()}
    table = result.out.split("By stage")[1].split("\n")[1:6]
    assert [row.split()[0] for row in table] == list(expected)


def test_hang_up(run):
    result = run("hang-up", "--requests", "20", "--rate", "100", mock=("itl=5ms",), expect=JUDGED)
    users = {name: group["requests"] for name, group in result.summary["by_tag"]["user"].items()}
    assert users["stays"]["ok"] == users["stays"]["sent"] == result.summary["requests"]["ok"]
    assert all(users[name]["cancelled"] == users[name]["sent"] > 0 for name in ("tires", "stops"))


def test_vision(run):
    result = run("vision", "--requests", "3", "--rate", "50", "-p", "images=2")
    urls = [
        part["image_url"]["url"]
        for body in result.bodies
        for part in body["messages"][0]["content"]
        if "image_url" in part
    ]
    assert len(set(urls)) == len(urls) == 2 * (1 + 3)
    assert all(len(base64.b64decode(url.split(",")[1], validate=True)) > 100 for url in urls)
    assert sorted(result.summary["by_tag"]["size"]) == ["1280x720", "320x240", "640x480"]
    assert all(r["input_tokens"] > 2 * 256 for r in result.records)


def test_prefix_cache(benchlua, tmp_path):
    mock = mock_options(f"log={tmp_path}/mock.log", "itl=0")
    flags = ("--over", "share=0,0.5,0.9", "-p", "requests=8", "--out", "s")
    benchlua("sweep", example("prefix-cache"), *mock, *flags)
    summaries = [point["summary"] for point in read_summary(tmp_path / "s")["points"]]
    assert [s["cache_hit_rate"] for s in summaries] == pytest.approx([0, 0.5, 0.9], abs=0.02)
    assert summaries[0]["metrics"]["ttft_ms"]["min"] > 1.5 * summaries[2]["metrics"]["ttft_ms"]["min"]
    assert sum(line["path"] == "/reset_prefix_cache" for line in read_lines(tmp_path / "mock.log")) == 3


def test_cost(benchlua, tmp_path):
    over = ("--over", "input=256,4096", "--over", "concurrency=1,8", "-p", "output=1", "--requests", "8")
    result = benchlua(
        "sweep", example("cost"), *mock_options("ttft=50ms"), *over, "--out", "s", expect=(0, 1)
    )
    study = read_summary(tmp_path / "s")
    assert values_of(study, "input") == [256, 256, 4096, 4096]
    costs = [point["summary"]["cost_per_m_output"] for point in study["points"]]
    assert costs[1] < costs[0] < costs[2] and costs[3] < costs[2]
    assert "cost/M" in result.out
