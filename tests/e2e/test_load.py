"""The load that was asked for is the load that the server gets."""

import resource
import statistics
import threading
import time
from itertools import pairwise

import pytest
from exchanges import after_probe
from harness import read_lines, read_records, read_summary

ITEM = 'dataset = function(ctx) return { prompt = "Row " .. ctx.index, max_tokens = 1 } end'


@pytest.fixture
def load(benchlua, scenario, tmp_path):
    """Runs a load on the mock, or on `url`, and returns the summary and the measured records."""

    def run(fields, mock="ttft = 0", url=None, rest="", flags=(), **options):
        path = scenario(
            f"return bl.scenario({{ {ITEM}, load = {{ {fields} }}, mock = {{ {mock} }}, {rest} }})"
        )
        benchlua("run", path, *(("--url", url) if url else ("--mock",)), "--out", "run", *flags, **options)
        return read_summary(tmp_path / "run"), read_records(tmp_path / "run")

    return run


@pytest.fixture
def times(benchlua, scenario):
    def plan(fields, *flags):
        path = scenario(f"return bl.scenario({{ {ITEM}, load = {{ {fields} }} }})")
        return [line["at_s"] for line in benchlua("run", path, "--dry-run", *flags).lines]

    return plan


def most_at_once(records):
    edges = sorted([(r["sent_s"], 1) for r in records] + [(r["end_s"], -1) for r in records])
    most = now = 0
    for _, step in edges:
        now += step
        most = max(most, now)
    return most


def test_constant_arrivals_fill_a_duration_exactly(times):
    assert times("rate = 10, duration = 1, arrivals = bl.arrivals.constant()") == [i / 10 for i in range(10)]
    assert len(times("rate = 3000, duration = 7, arrivals = bl.arrivals.constant()")) == 21000


@pytest.mark.parametrize(
    ("pattern", "spread"),
    [("poisson()", 1), ("gamma({ burstiness = 0.25 })", 2), ("gamma({ burstiness = 4 })", 0.5)],
)
def test_random_arrivals_have_their_rate_and_spread(times, pattern, spread):
    at = times(f"rate = 100, requests = 10000, arrivals = bl.arrivals.{pattern}")
    gaps = [b - a for a, b in pairwise(at)]
    assert at[0] == 0
    assert statistics.mean(gaps) == pytest.approx(0.01, rel=0.05)
    assert statistics.stdev(gaps) == pytest.approx(0.01 * spread, rel=0.08)


def test_random_arrivals_meet_the_asked_rate_unless_told_not_to(times):
    for seed in range(3):
        assert times("rate = 50, requests = 101", "--seed", seed)[-1] == 2
        assert len(times("rate = 50, duration = 2", "--seed", seed)) == 100
    free = "rate = 50, duration = 2, arrivals = bl.arrivals.poisson({ exact = false })"
    assert len({len(times(free, "--seed", seed)) for seed in range(4)}) > 1


def test_nothing_is_sent_if_the_first_items_fail(benchlua, scenario, server):
    stub = server()
    path = scenario("""return bl.scenario({ load = { requests = 9 },
      dataset = function(ctx) return ctx.index < 9 and "Hi" or error("bad row") end })""")
    assert "bad row" in benchlua("run", path, "--url", stub.url, expect=2).err
    endless = scenario('return bl.scenario({ max_in_flight = 50, dataset = function() return "Hi" end })')
    assert "no end" in benchlua("run", endless, "--url", stub.url, expect=2).err
    assert len(stub.requests) == 2  # the probes


def test_a_dataset_that_ends_early_is_warned_of(benchlua, scenario):
    path = scenario('return bl.scenario({ dataset = function(ctx) return ctx.index <= 3 and "Hi" end })')
    assert "used up after 3" in benchlua("run", path, "--mock", "--requests", 10).out


def test_the_seed_fixes_times_and_lengths_and_the_salt_text(benchlua, scenario):
    path = scenario("""return bl.scenario({ load = { rate = 5, requests = 300 },
      dataset = bl.datasets.random({ input_tokens = { 20, 200 } }) })""")
    first, again, salted, seeded = (
        benchlua("run", path, "--dry-run", "--seed", seed, "--salt", salt).lines
        for seed, salt in ((1, "a"), (1, "a"), (1, "b"), (2, "a"))
    )
    assert first == again
    for field in ("at_s", "input_tokens"):
        assert (
            [line[field] for line in first]
            == [line[field] for line in salted]
            != [line[field] for line in seeded]
        )
    assert all(one["body"] != other["body"] for one, other in zip(first, salted))
    gaps = [b["at_s"] - a["at_s"] for a, b in pairwise(first)]
    assert abs(statistics.correlation(gaps, [line["input_tokens"] for line in first[:-1]])) < 0.2


@pytest.mark.parametrize("rate", ["function(s) return 20 * s end", "{ from = 0, to = 200 }"])
def test_a_changing_rate_is_integrated(times, rate):
    at = times(f"rate = {rate}, duration = 10, arrivals = bl.arrivals.constant()")
    assert len(at) == pytest.approx(1000, abs=1)
    assert at[1:] == pytest.approx([(n / 10) ** 0.5 for n in range(1, len(at))], abs=0.001)


def test_stages_follow_each_other(times):
    stages = """{ rate = 2, duration = 1 }, { rate = 0, duration = 5 }, { rate = 4, requests = 2, measure = false },
      { rate = 1, requests = 2 }"""
    assert times(f"arrivals = bl.arrivals.constant(), stages = {{ {stages} }}") == [0, 0.5, 6.5, 7.5]


def test_an_arrival_function_can_stop(times):
    assert times("arrivals = function(ctx) return ctx.index < 3 and ctx.index + ctx.time or nil end") == [
        0,
        1,
        4,
    ]


def test_a_schedule_does_not_drift(load, mock, tmp_path):
    url = mock("--ttft", 0, "--log", tmp_path / "log").url
    summary, records = load("rate = 500, requests = 2000, arrivals = bl.arrivals.constant()", url=url)
    assert [record["due_s"] for record in records] == [i / 500 for i in range(2000)]
    assert all(record["sent_s"] >= record["due_s"] for record in records)
    assert statistics.median(record["sent_s"] - record["due_s"] for record in records[-500:]) < 0.04
    assert summary["load"]["asked_per_s"] == 500
    assert len(read_lines(tmp_path / "log")) >= 2001


def test_waiting_for_a_slot_is_in_the_figures(load):
    summary, _ = load(
        "rate = 20, requests = 8, concurrency = 1, arrivals = bl.arrivals.constant()", 'ttft = "250ms"'
    )
    metrics = summary["metrics"]
    assert 250 <= metrics["e2el_ms"]["p50"] < 500
    assert 950 <= metrics["e2el_due_ms"]["mean"] < 2000
    assert summary["client"]["lag_ms"]["p50"] < 100


@pytest.mark.parametrize(
    "warmup", ["requests = 100", "requests = 2", 'duration = "300ms"', "requests = 9, apart = true"]
)
def test_the_warm_up_keeps_to_the_cap_and_its_connections(load, server, tmp_path, warmup):
    stub = server(lambda exchange: exchange.stream(first=0.02))
    summary, _ = load(f"concurrency = 4, requests = 40, warmup = {{ {warmup} }}", url=stub.url)
    assert most_at_once(read_records(tmp_path / "run", None)) == summary["peak_concurrency"] == 4
    assert summary["requests"]["ok"] == 40
    assert len({request.peer for request in stub.requests}) == 4


@pytest.mark.parametrize("warmup", ["requests = 4", "duration = 0.4"])
def test_the_warm_up_starts_its_slots_one_by_one(load, tmp_path, warmup):
    load(f"concurrency = 4, requests = 4, warmup = {{ {warmup} }}", 'ttft = "400ms"')
    starts = sorted(record["due_s"] for record in read_records(tmp_path / "run", "warmup"))
    assert min(b - a for a, b in pairwise(starts[:4])) > 0.09


def test_a_closed_loop_stops_arrivals_at_its_duration_and_skips_no_item(load):
    stages = '{ concurrency = 2, duration = 0.4 }, { concurrency = 5, requests = 400, name = "more" }'
    summary, records = load(f"stages = {{ {stages} }}", 'ttft = "20ms"')
    first = [record for record in records if record["tags"]["stage"] == "1"]
    assert (most_at_once(first), summary["peak_concurrency"]) == (2, 5)
    assert max(record["due_s"] for record in first) <= 0.4 and len(records) == len(first) + 400
    assert [record["index"] for record in records] == list(range(1, len(records) + 1))
    assert (summary["requests"]["unsent"], summary["requests"]["failed"]) == (0, 0)


def test_five_hundred_are_open_at_once(load, server):
    everyone = threading.Barrier(500, timeout=90)
    stub = server(after_probe(lambda exchange: (everyone.wait(), exchange.stream())))
    assert load("concurrency = 500, requests = 500", url=stub.url)[0]["requests"]["ok"] == 500


def limit_descriptors(soft, hard=None):
    return lambda: resource.setrlimit(
        resource.RLIMIT_NOFILE, (soft, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )


def test_the_soft_limit_on_descriptors_is_raised(load):
    summary, _ = load("concurrency = 700, requests = 700", 'ttft = "1s"', preexec_fn=limit_descriptors(256))
    assert summary["requests"]["ok"] == 700 and summary["peak_concurrency"] > 256


def test_a_hard_limit_is_refused_up_front(benchlua, scenario, server):
    stub, path = server(), scenario(f"return bl.scenario({{ {ITEM}, load = {{ concurrency = 1000 }} }})")
    result = benchlua("run", path, "--url", stub.url, preexec_fn=limit_descriptors(256, 256), expect=2)
    assert "256" in result.err and "ulimit -n" in result.err
    assert not stub.requests


def test_running_out_of_descriptors_is_the_clients_fault(load, mock):
    url = mock("--ttft", "500ms").url
    summary, _ = load("rate = 1000, requests = 300", url=url, preexec_fn=limit_descriptors(128, 128))
    assert summary["requests"]["unsent"] > 0 and summary["requests"]["failed"] == 0
    assert "ulimit -n" in summary["verdict"]["reasons"][0]


def test_arrivals_past_the_stated_limit_are_unsent(load):
    summary, records = load("rate = 1000, requests = 100", 'ttft = "500ms"', rest="max_in_flight = 10")
    assert summary["requests"]["unsent"] == 100 - summary["requests"]["ok"] >= 50
    assert summary["overloaded"] and len(records) == 100
    assert "descriptors" not in [finding["cause"] for finding in summary["verdict"]["findings"]]


def test_a_silent_stream_times_out_alone(load, server):
    def answer(exchange):
        if exchange.number == 2:
            exchange.begin()
            time.sleep(10)
        exchange.stream()

    summary, _ = load("requests = 3", url=server(answer).url, rest='target = { idle_timeout = "1s" }')
    assert (summary["requests"]["ok"], summary["requests"]["errors"]) == (2, {"timeout": 1})


def test_the_drain_ends_what_is_left_and_accounts_for_all(load, server):
    stub = server(after_probe(lambda exchange: time.sleep(20)))
    fields = "rate = 50, duration = 0.2, concurrency = 3, drain = 0.5, arrivals = bl.arrivals.constant()"
    summary, _ = load(fields, url=stub.url, expect=3)
    assert (summary["requests"]["errors"], summary["requests"]["unsent"]) == ({"timeout": 3}, 7)
    assert summary["complete"]
