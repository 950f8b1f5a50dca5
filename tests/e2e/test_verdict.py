"""A run that the client distorted says so, and no server can make it."""

import resource
import signal
import time

from harness import read_records, read_summary, strict_json, wait_until

STREAMS = """return bl.scenario({ mock = { ttft = "50ms", itl = "20ms" }, load = { rate = 100, duration = 2 },
  dataset = bl.datasets.random({ input_tokens = 16, output_tokens = 20 }) })"""


def causes(folder):
    return {finding["cause"] for finding in read_summary(folder)["verdict"]["findings"]}


def test_a_stopped_client_is_invalid(spawn, scenario, tmp_path):
    process = spawn("run", scenario(STREAMS), "--mock", "--out", "run", "--strict")
    wait_until((tmp_path / "run/run.json").exists)
    time.sleep(0.5)
    process.send_signal(signal.SIGSTOP)
    time.sleep(0.3)
    process.send_signal(signal.SIGCONT)
    out, _ = process.communicate(timeout=60)
    assert process.returncode == 4 and "INVALID" in out and "cores of its own" in " ".join(out.split())
    assert {"stall", "stamps", "lag"} <= causes(tmp_path / "run")


def test_a_dataset_slower_than_the_rate_is_invalid(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ load = { rate = 100, requests = 200 }, dataset = function(ctx)
      local until_s = os.clock() + (ctx.index > 110 and 0.03 or 0)
      while os.clock() < until_s do end
      return { prompt = "Hi", max_tokens = 1 } end })""")
    benchlua("run", path, "--mock", "--out", "run")
    assert "lag" in causes(tmp_path / "run")


def test_a_session_that_dawdles_between_turns_is_lag(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ load = { requests = 2, concurrency = 1 }, session = function(ctx)
      ctx:send("Hi") os.execute("sleep 0.2") ctx:send("Hi again") end })""")
    benchlua("run", path, "--mock", "--out", "run")
    assert "lag" in causes(tmp_path / "run")


def test_a_stalled_script_moves_no_stamp(benchlua, scenario, tmp_path):
    path = scenario("""local stalled return bl.scenario({ mock = { ttft = "50ms", itl = "10ms" },
      load = { rate = 50, requests = 40 }, dataset = function() return { prompt = "Hi", max_tokens = 5 } end,
      check = function() stalled = stalled or os.execute("sleep 1") return true end })""")
    benchlua("run", path, "--mock", "--out", "run")
    assert sorted(record["e2el_ms"] for record in read_records(tmp_path / "run"))[30] < 300


def test_a_slow_server_is_overloaded_and_not_the_clients_fault(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ mock = { ttft = "40ms", capacity = 1 }, load = { rate = 60, duration = 1.5 },
      dataset = function() return { prompt = "Hi", max_tokens = 1 } end })""")
    benchlua("run", path, "--mock", "--out", "run")
    summary = read_summary(tmp_path / "run")
    assert summary["overloaded"] and summary["metrics"]["ttft_ms"]["max"] > 1000
    assert summary["verdict"]["valid"] or summary["client"]["loop_gap_max_ms"] > 10


def test_calibrate_names_what_was_reached_and_what_to_raise(benchlua):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1000, 1000))

    result = benchlua("calibrate", "--steps", 1, "--step-time", "200ms", "--json", preexec_fn=limit)
    found = strict_json(result.out)
    assert found["streams"] == {"limited_by": "descriptors"}
    assert any("ulimit" in line for line in found["advice"])
    for name, step in (("events_per_s", 12500), ("requests_per_s", 1000)):
        assert (found[name].get("reached") == step) == (found[name]["limited_by"] == "ceiling")
