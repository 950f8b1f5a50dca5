"""A run's life: whatever was set up is torn down, and every way of ending is told."""

import os
import signal
from pathlib import Path

import pytest
from harness import read_records, read_summary, wait_until

HOOKED = """return bl.scenario({ scrape = false, load = { %s },
  dataset = function(ctx) %s return "item " .. ctx.index end,
  setup = function() %s end,
  teardown = function(ctx) ctx:sleep(0.1) ctx:http({ path = "/teardown", body = "" }) %s end })"""
PLAIN = (
    'return bl.scenario({ dataset = function() return { prompt = "a", max_tokens = 2 } end, load = { %s } })'
)


def posted(stub):
    return [request.path.rsplit("/", 1)[1] for request in stub.requests]


def test_teardown_runs_after_a_failed_probe(benchlua, scenario, server):
    stub = server(lambda exchange: exchange.reply(500, {}))
    path = scenario(HOOKED % ("requests = 1", "", "", 'error("also")'))
    said = benchlua("run", path, "--url", stub.url, expect=3).err
    assert posted(stub) == ["completions", "teardown"]
    assert "the probe of" in said and "teardown failed" in said


def test_teardown_runs_after_a_failed_setup(benchlua, scenario, server):
    stub = server()
    benchlua("run", scenario(HOOKED % ("requests = 1", "", 'error("half")', "")), "--url", stub.url, expect=3)
    assert posted(stub) == ["teardown"]


@pytest.mark.parametrize(
    "load", ["requests = 9", "requests = 9, concurrency = 2", "requests = 9, rate = 100"]
)
def test_teardown_sends_none_of_a_load_that_never_started(benchlua, scenario, server, tmp_path, load):
    stub = server()
    path = scenario(HOOKED % (load, 'assert(ctx.index < 5, "bad row")', "", ""))
    assert "bad row" in benchlua("run", path, "--url", stub.url, "--out", "run", expect=2).err
    assert posted(stub) == ["completions", "teardown"]
    assert not (tmp_path / "run").exists()


def test_ctrl_c_during_the_probe_still_tears_down(spawn, scenario, server):
    stub = server(lambda exchange: exchange.reply(200, {}) if exchange.number else exchange.rfile.read())
    process = spawn("run", scenario(HOOKED % ("requests = 1", "", "", "")), "--url", stub.url)
    wait_until(lambda: stub.requests)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert posted(stub) == ["completions", "teardown"]


@pytest.mark.parametrize("flags", [(), ("--workers", 2)])
def test_a_hangup_ends_the_run_as_sigterm_does(spawn, scenario, server, tmp_path, flags):
    stub = server()
    path = scenario(HOOKED % ("rate = 50, duration = 600", "", "", ""))
    process = spawn(
        *("run", path, "--url", stub.url, "--out", "run", *flags),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    wait_until(lambda: len(stub.requests) > 6)
    process.send_signal(signal.SIGHUP)
    assert process.wait(timeout=60) == 130
    assert "teardown" in posted(stub) and read_summary(tmp_path / "run")["requests"]["ok"] >= 1


def test_a_hangup_is_ignored_under_nohup(spawn, scenario, server, tmp_path):
    stub = server()
    process = spawn(
        *("run", scenario(PLAIN % "rate = 20, requests = 20"), "--url", stub.url, "--out", "run"),
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
    )
    wait_until(lambda: len(stub.requests) > 1)
    process.send_signal(signal.SIGHUP)
    process.wait(timeout=60)
    assert read_summary(tmp_path / "run")["requests"]["ok"] == 20


def test_the_mock_is_gone_when_the_command_ends(benchlua, scenario):
    path = scenario("""return bl.scenario({ dataset = function() end, setup = function()
      print(io.open("/proc/thread-self/children"):read("*a")) error("stop") end })""")
    (mock,) = benchlua("run", path, "--mock", expect=3).out.split()
    assert not Path("/proc", mock).exists()


RUN = ("run", "scenario.lua", "--mock")
BENCH = ("bench", "serve", "--mock", "--num-prompts", 1, "--random-output-len", 2)


@pytest.mark.parametrize(
    "command",
    [
        RUN,
        (*RUN, "--json"),
        (*RUN, "--dry-run"),
        (*RUN, "--repeat", 2, "--json"),
        *[(*RUN, flag, "-") for flag in ("--csv", "--requests-csv")],
        *[(*RUN, flag, "/dev/full") for flag in ("--csv", "--markdown", "--junit", "--requests-csv")],
        BENCH,
        (*BENCH, "--emit-scenario"),
        ("list",),
        ("run", "--help"),
    ],
    ids=lambda words: " ".join(map(str, words)),
)
def test_output_to_a_full_disk_exits_5(spawn, scenario, command):
    scenario(PLAIN % "requests = 1")
    with open(os.devnull if "/dev/full" in command else "/dev/full", "w") as out:
        process = spawn(*command, stdout=out)
        _, said = process.communicate(timeout=60)
    assert process.returncode == 5 and "No space left" in said


def test_a_reader_that_has_gone_is_no_failure(spawn, scenario):
    process = spawn("run", scenario(PLAIN % "requests = 100000"), "--dry-run")
    process.stdout.close()
    assert process.wait(timeout=60) == 0


@pytest.mark.parametrize(
    "load",
    ["arrivals = function() return 0 end", "arrivals = function() return 1e-15 end", "rate = 1e300"],
)
def test_a_schedule_that_would_never_reach_its_duration_is_refused(benchlua, scenario, server, load):
    stub = server()
    said = benchlua("run", scenario(PLAIN % f"duration = 1, {load}"), "--url", stub.url, expect=2).err
    assert "never reach its `duration`" in said and len(stub.requests) == 1


@pytest.mark.parametrize(
    ("pattern", "pacing"),
    [
        ("bl.arrivals.constant()", "slot"),
        ("bl.arrivals.poisson()", "slot"),
        ("function(ctx) return ctx:mean_gap() end", "slot"),
        ("function(ctx) return ctx.rng:exponential(1 / ctx.rate) end", "slot"),
        (
            "(function(gaps) return function() return table.remove(gaps) end end)({ 0, 0.01, 0.01, 0.01 })",
            "schedule",
        ),
    ],
)
def test_a_pattern_is_judged_by_what_it_does_and_not_by_who_wrote_it(
    benchlua, scenario, tmp_path, pattern, pacing
):
    load = f"arrivals = {pattern}, stages = {{ {{ concurrency = 2, requests = 5 }} }}"
    benchlua("run", scenario(PLAIN % load), "--mock", "--out", "run")
    assert [record["pacing"] for record in read_records(tmp_path / "run")] == [pacing] * 5


def test_one_targets_signature_leaves_other_workloads_on_the_wire(benchlua, scenario, server):
    # While the script is held up, only the wire can give a free slot to the next request.
    stub = server()
    path = scenario(f"""local function item() return "a" end
      return bl.scenario({{ scrape = false, workloads = {{
        plain = {{ target = {{ url = "{stub.url}" }}, dataset = item, load = {{ concurrency = 1, requests = 5 }},
          check = function()
            local deadline = os.time() + 30
            while not io.open("sent") do assert(os.time() < deadline) end
            return true
          end }},
        signed = {{ target = {{ url = "{server().url}", sign = function() end }}, dataset = item, load = {{ requests = 1 }} }},
      }} }})""")

    def answer(exchange):
        if exchange.number == 5:
            (path.parent / "sent").touch()
        exchange.stream()

    stub.handler = answer
    benchlua("run", path, "--out", "run")
    assert read_summary(path.parent / "run")["requests"]["ok"] == 6


def test_backends_and_sessions_see_nothing_of_the_runner(benchlua, scenario):
    path = scenario("""local backend = bl.backend({ name = "own", decode = function(_, out) out:text("a") out:finish("stop") end,
        request = function(request, target)
          assert(target.url and target.model == "m" and target.options.own == 1 and target.timeout == 600)
          assert(not (target.credentials or target.connection or target.client or target.route))
          return { path = "/v1/completions", json = { prompt = request.prompt, max_tokens = 1, stream = true } }
        end })
      return bl.scenario({ target = { backend = backend, model = "m", options = { own = 1 } }, load = { requests = 1 },
        session = function(ctx)
          assert(not (ctx.services or ctx.sender or ctx.owner or ctx.target.client) and ctx:send("a").ok)
        end })""")
    benchlua("run", path, "--mock")
