"""When `bench serve` sends: vLLM's schedule, the cap, side probes; and the same load as a scenario."""

import signal
from itertools import pairwise

import pytest
from bench_runs import table_of
from harness import read_lines, read_summary, wait_until

SMALL = "--input-len 8 --output-len 2"
# The first draws of numpy.random.gamma(shape) after numpy.random.seed(seed), by (shape, seed).
GAMMA = {
    (1, 0): [0.79587450816311, 1.2559307629658378, 0.9232231458040688, 0.7872011523172707],
    (0.5, 7): [0.005822955027179585, 0.19220265421259491, 0.07205948603813278, 0.5212000571033304],
    (3, 7): [1.9758657874255257, 1.5746905899873225, 2.6700411554944194, 4.697607779401362],
}


def gaps(times):
    return [later - earlier for earlier, later in pairwise(times)]


@pytest.mark.parametrize(("burstiness", "seed"), GAMMA)
def test_gaps_are_numpys_and_stretched_to_the_rate(bench, burstiness, seed):
    draws = GAMMA[burstiness, seed]
    times = bench.dry(SMALL, f"--request-rate 2 --burstiness {burstiness} --seed {seed}").times
    assert gaps(times) == pytest.approx([draw / sum(draws) * 4 / 2 for draw in draws[1:]], abs=2e-6)


def test_the_duration_starts_before_the_first_gap(bench):
    saved = bench.run(SMALL, "--request-rate 4 --burstiness inf --num-prompts 2").saved
    assert 0.5 < saved["duration"] < 30
    assert saved["burstiness"] == "inf"


@pytest.mark.parametrize(
    ("ramp", "rates"),
    [
        ("linear --ramp-up-start-rps 2", [4, 6, 8]),
        ("linear --ramp-up-start-rps 0", [8 / 3, 16 / 3, 8]),
        ("exponential --ramp-up-start-rps 1", [2, 4, 8]),
    ],
)
def test_ramps_go_by_index(bench, ramp, rates):
    times = bench.dry(SMALL, "--burstiness inf --ramp-up-end-rps 8 --ramp-up-strategy", ramp).times
    assert gaps(times) == pytest.approx([1 / rate for rate in rates], abs=2e-6)


def test_a_ramp_is_in_the_result(bench):
    result = bench.run(SMALL, "--ramp-up-strategy linear --ramp-up-start-rps 50 --ramp-up-end-rps 53")
    events = result.saved["rps_change_events"]
    assert [event["rps"] for event in events] == [50, 51, 52, 53]
    assert events == sorted(events, key=lambda event: event["timestamp"])
    assert "Will increase RPS from 50 to 53 RPS" in result.out


def test_the_cap_holds_and_the_wait_for_it_is_told(bench):
    result = bench.run(
        "--input-len 8 --output-len 1 --num-prompts 8 --request-rate 1000 --max-concurrency 2",
        "--percentile-metrics ttft,client_queue_time,e2el_including_client_queue --metric-percentiles 100",
        mock=("--ttft", "100ms"),
    )
    saved = result.saved
    assert max(line["in_flight"] for line in result.sent) == saved["benchlua"]["peak_concurrency"] == 2
    assert saved["max_concurrent_requests"] > 2  # vLLM's count, by whole seconds
    assert saved["p100_client_queue_time_ms"] > 280 and saved["p100_e2el_including_client_queue_ms"] > 380
    assert saved["median_ttft_ms"] < saved["p100_client_queue_time_ms"]
    assert "requests waited in the client" in result.err


def test_side_probes_go_outside_the_cap_until_the_end(bench):
    result = bench.run(
        "--input-len 8 --output-len 30 --max-concurrency 1 --probe-request-rate 20",
        mock=("--ttft", "5ms", "--itl", "8ms"),
    )
    probes = [line for line in result.log if (line["body"] or {}).get("prompt") == "Hi"]
    assert {line["body"]["max_tokens"] for line in probes} == {1}
    assert max(line["in_flight"] for line in probes) == 2
    assert (
        3 < table_of(result.out)["Probe requests completed"] == result.saved["probe_completed"] <= len(probes)
    )
    assert (result.saved["completed"], result.saved["total_output_tokens"]) == (4, 120)


def test_a_side_probe_that_outlasts_the_load_is_waited_for(bench, server):
    stub = server(lambda exchange: exchange.stream(first=0.6 if exchange.json["prompt"] == "Hi" else 0))
    saved = bench.run(SMALL, "--probe-request-rate 0.001", url=stub.url).saved
    assert saved["probe_completed"] == 1 and saved["probe_max_e2el_ms"] >= 600


def test_ctrl_c_stops_the_profiler_and_saves_no_result(spawn, mock, tmp_path):
    log = tmp_path / "log.jsonl"
    flags = f"{SMALL} --request-rate 20 --profile --save-result --result-dir saved".split()
    process = spawn("bench", "serve", "--base-url", mock("--log", log).url, *flags)
    wait_until(lambda: log.read_text().count("x-request-id") > 2)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate(timeout=60)
    assert (process.returncode, list((tmp_path / "saved").iterdir())) == (130, [])
    assert 0 < table_of(out)["Successful requests"] < 1000 and "no result is saved" in err
    assert read_lines(log)[-1]["path"] == "/stop_profile"


@pytest.mark.parametrize(
    "flags",
    [
        "--request-rate 5 --burstiness 0.3 --random-range-ratio 0.5 --lora-modules a b --seed 3 --logprobs 1",
        "--backend openai-chat --ramp-up-strategy exponential --ramp-up-start-rps 1 --ramp-up-end-rps 9",
        """--backend tgi --max-concurrency 2 --extra-body '{"end": "\\"]] \\u00e9\\n", "none": null, "e": {}}'""",
    ],
)
def test_the_emitted_scenario_sends_the_same(bench, benchlua, tmp_path, flags):
    flags = f"--model m --num-prompts 4 {SMALL} --salt s {flags}"
    (tmp_path / "mine.lua").write_text(bench.plain(flags, "--emit-scenario").out)
    assert benchlua("run", "mine.lua", "--dry-run", "--salt", "s").lines == bench.dry(flags).lines != []


@pytest.mark.parametrize(
    ("command", "flags", "sent"),
    [
        ("serve", "--num-prompts 5 --num-warmups 1 --request-rate 99 --goodput ttft:9000 --profile", 5),
        ("serve", "--num-prompts 5 --probe-request-rate 0.01", 6),
        ("latency", "--num-iters 2 --num-iters-warmup 1 --batch-size 3", 6),
        ("throughput", "--num-prompts 5", 5),
    ],
)
def test_the_emitted_scenario_runs(bench, benchlua, tmp_path, command, flags, sent):
    (tmp_path / "mine.lua").write_text(bench.plain(SMALL, flags, "--emit-scenario", command=command).out)
    benchlua("run", "mine.lua", "--mock", "--out", "run")
    assert read_summary(tmp_path / "run")["requests"]["ok"] == sent
