"""The server under test: `server`, --serve and `bench sweep serve`."""

import csv
import json
import shlex
import shutil
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import BINARY, read_summary, wait_until
from servers import free_port

MOCK = f"{shlex.quote(BINARY)} mock --ttft 1ms --itl 0.1ms"
SERVE = MOCK + " --port {port}"
SHORT = ("--requests", 2, "--output", 2)


def is_alive(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def test_its_command_log_and_start_are_kept_without_its_keys(benchlua, scenario, tmp_path):
    line = f"echo $HF_TOKEN $GREETING; sleep 0.2; exec {SERVE} --api-key sk-made-up-0123456789"
    line += " # --long-prefill-token-threshold 2048"
    path = scenario(
        f"return bl.scenario({{ server = {{ command = [[{line}]], ready = '/v1/models',\n"
        'env = { HF_TOKEN = "hf_made_up_0123456789", GREETING = "hello-{who}" } },\n'
        "dataset = bl.datasets.random({ output_tokens = 2 }), load = { requests = 1 } })"
    )
    result = benchlua(
        "run", path, "-p", "who=007", "--out", "run", env={"OPENAI_API_KEY": "sk-made-up-0123456789"}
    )
    assert read_summary(tmp_path / "run")["server_startup_s"] >= 0.1
    assert (tmp_path / "run/server.log").read_text().startswith("[redacted] hello-007\nlistening on ")
    assert json.loads((tmp_path / "run/run.json").read_text())["server"]["command"].endswith("threshold 2048")
    for text in [result.out, result.err, *(file.read_text() for file in (tmp_path / "run").iterdir())]:
        assert "up-0123456789" not in text and "up_0123456789" not in text


def test_a_sweep_starts_each_setting_once_and_outlives_a_failed_one(benchlua, tmp_path):
    line = "echo {size} >> starts; if [ {size} = 2 ]; then echo OutOfMemoryError: no room; echo bye; exit 1; fi; "
    flags = ("--over", "concurrency=2,4", "--over", "size=1,2,3", "--workers", 2, "--retries", 0, *SHORT)
    result = benchlua("sweep", "--serve", f"{line} exec {SERVE}", *flags, "--out", "study", expect=3)
    assert (tmp_path / "starts").read_text().split() == ["1", "2", "3"]
    assert "OutOfMemoryError: no room" in result.out
    study = read_summary(tmp_path / "study")
    assert [point["summary"]["requests"]["ok"] for point in study["points"]] == [2, 2, 0, 0, 2, 2]
    failed = study["points"][2]
    assert study["complete"] and failed["pass"] is False
    assert failed["summary"]["server_failure"]["log"] == ["OutOfMemoryError: no room", "bye"]
    benchlua("report", "study", expect=None)
    assert read_summary(tmp_path / "study")["points"][2]["why"] == failed["why"]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_server_that_dies_ends_its_run_and_is_started_again(benchlua, tmp_path, workers):
    line = (
        f"{SERVE} & until [ -n \"$(find . -name requests.jsonl -size +1 -not -path '*'$(cat done)'*')\" ];"
        "do sleep 0.05; done; printf 001- > done; echo dying; kill -9 0"
    )
    (tmp_path / "done").write_text("nothing")
    flags = ("--rate", "20,21", "--duration", "10m", "--output", 2, "--workers", workers)
    benchlua("run", "--serve", line, *flags, "--out", "study", expect=3)
    points = read_summary(tmp_path / "study")["points"]
    assert [point["pass"] for point in points] == [False, False]
    for point in points:
        assert "killed by signal 9 during the run (dying)" in point["why"]


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--serve", "no-such-server"), "exited with 127 before it was ready"),
        (("--serve", "true"), "must stay in the foreground"),
        (("--serve", "sleep 100", "--wait-ready", "100ms"), "was not ready within 100 ms"),
        (("--serve", SERVE + " --api-key made-up"), "failed the first request"),
    ],
)
def test_a_failed_start_says_why(benchlua, flags, said):
    assert said in benchlua("run", flags[0], flags[1] + " # {port}", *flags[2:], expect=3).err


def test_a_failed_start_is_an_error_in_junit(benchlua, tmp_path):
    line = "echo loading; echo 'OutOfMemoryError: <no room>'; exit 1 # {port}"
    benchlua("run", "--serve", line, "--threshold", "ttft.p50 < 1s", "--junit", "gate.xml", expect=3)
    (case,) = ElementTree.parse(tmp_path / "gate.xml").iter("testcase")
    assert case.find("error").get("message").startswith("the server exited with 1 before it was ready")
    assert case.find("error").text.endswith("loading\nOutOfMemoryError: <no room>")


@pytest.mark.parametrize("command", [("run",), ("sweep", "--over", "concurrency=1,2")])
def test_a_failed_probe_and_a_taken_port_are_errors_in_junit(benchlua, mock, tmp_path, command):
    url = mock("--api-key", "made-up").url
    for flags, said in [
        ((url,), "the probe of"),
        (("--serve", "true # --port " + url.split(":")[2]), "is taken"),
    ]:
        benchlua(*command, *flags, "--junit", "gate.xml", expect=3)
        (case,) = ElementTree.parse(tmp_path / "gate.xml").iter("testcase")
        assert said in case.find("error").get("message")


@pytest.mark.parametrize("workers", [1, 2])
def test_the_log_outlasts_our_kill(spawn, tmp_path, workers):
    line = f"echo $HF_TOKEN; printf half; exec {SERVE} > /dev/null"
    flags = ("--duration", "10m", "--concurrency", 2, "--workers", workers, "--out", "run")
    process = spawn("run", "--serve", "HF_TOKEN=hf_made_up_0123456789; " + line, *flags)
    log = tmp_path / "run/server.log"
    wait_until(lambda: log.exists() and log.read_text())
    process.kill()
    assert log.read_text() == "[redacted]\n"


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, None])
def test_no_process_of_the_server_outlives_us(spawn, tmp_path, ending):
    stubborn = "trap '' TERM; " if ending == signal.SIGKILL else ""
    line = f"({stubborn}exec sleep 300) & echo $! >> ids; setsid sleep 300 & echo $! $$ >> ids; exec {SERVE}"
    process = spawn("run", "--serve", line, "--out", "run", *(("--duration", "10m") if ending else SHORT))
    wait_until((tmp_path / "run/run.json").exists)
    ids = (tmp_path / "ids").read_text().split()
    assert len(ids) == 3
    if ending:
        assert all(map(is_alive, ids))
        process.send_signal(ending)
    process.communicate(timeout=60)
    wait_until(lambda: not any(map(is_alive, ids)), 30 if ending == signal.SIGKILL else 0)


@pytest.mark.parametrize(("contexts", "outputs"), [("128,4096", [64, 64]), ("4096,128", [128, 0])])
def test_the_first_run_decides_whether_the_default_lengths_give_way(benchlua, tmp_path, contexts, outputs):
    command = ("sweep", "--serve", SERVE + " --max-context {context}", "--over", "context=" + contexts)
    command += ("--requests", 2, "--retries", 0)
    for folder in ("--out", "--resume"):
        benchlua(*command, folder, "study", expect=(0, 3, 4))
        points = read_summary(tmp_path / "study")["points"]
        assert [point["summary"]["tokens"]["output"] for point in points] == outputs
        shutil.rmtree(tmp_path / "study" / points[1]["dir"])


def test_a_value_stays_one_word(benchlua, tmp_path):
    value = """a b; touch oops $(touch oops) `touch oops` 'c' "d" \\ * {port}"""
    words = """{v} "x {v} y" 'x {v} y' "$(printf %s {v})" '{"a": {"b": {n}}}' '{{.ID}}' ${EMPTY}end"""
    line = f"printf '%s\\n' {words} > words; exit 1 # {{port}}"
    benchlua("run", "--serve", line, "-p", f"v={value}", "-p", "n=3", expect=3)
    expected = [value, f"x {value} y", f"x {value} y", value, '{"a": {"b": 3}}', "{{.ID}}", "end"]
    assert (tmp_path / "words").read_text().splitlines() == expected
    assert not (tmp_path / "oops").exists()
    assert "-p v=VALUE" in benchlua("run", "--serve", line, "-p", "n=3", expect=2).err


def test_a_port_that_is_taken_is_not_measured(benchlua, mock, tmp_path):
    port = mock().url.rsplit(":", 1)[1]
    assert (
        "is taken by another server" in benchlua("run", "--serve", f"touch ran # --port {port}", expect=3).err
    )
    assert not (tmp_path / "ran").exists()


def test_a_port_that_is_taken_during_the_start_is_not_measured(spawn, tmp_path):
    process = spawn("run", "--serve", "echo {port} > next; mv next port; sleep 300")
    wait_until((tmp_path / "port").exists)
    other = spawn("mock", "--port", (tmp_path / "port").read_text().strip())
    assert f"(process {other.pid})" in process.communicate(timeout=60)[1]
    assert process.returncode == 3


def test_bench_sweep_writes_vllms_folders(benchlua, tmp_path):
    serve = [{"capacity": 2, "block_size": 8}, {"capacity": 4, "ttft": "wrong"}, {"capacity": 1}]
    (tmp_path / "serve.json").write_text(json.dumps(serve))
    bench = {f"c{n}": {"max_concurrency": n, "burstiness": 1.0} for n in (2, 1, 4)}
    (tmp_path / "bench.json").write_text(json.dumps(bench))
    command = [
        *(
            "bench",
            "sweep",
            "serve",
            "--serve_cmd",
            f"{MOCK} --port {free_port()}",
            "--serve-params",
            "serve.json",
        ),
        *("--bench-cmd", "vllm bench serve --num-prompts 2 --random-output-len 2 --max-concurrency=9"),
        *(
            "--bench-params",
            "bench.json",
            "--link-vars",
            "capacity=max_concurrency",
            "--num-runs",
            2,
            "-e",
            "x",
        ),
    ]
    assert benchlua(*command, "--dry-run").out.count("bench serve") == 6
    assert not (tmp_path / "results").exists()
    assert "--ttft needs a time" in benchlua(*command, expect=3).err
    resumed = benchlua(*command, "--resume", "--continue-on-error").err
    assert (resumed.count("made earlier"), resumed.count("starting the server")) == (2, 2)
    folder = tmp_path / "results/x"
    runs = json.loads((folder / "SERVE--capacity=2-block_size=8-BENCH--c2/summary.json").read_text())
    kept = [(run["run_number"], run["completed"], run["capacity"], run["max_concurrency"]) for run in runs]
    assert kept == [(0, 2, 2, 2), (1, 2, 2, 2)]
    assert repr(runs[0]["burstiness"]) == "1.0" and "p99_e2el_ms" in runs[0]
    assert (folder / "SERVE--capacity=4-ttft=wrong-BENCH--c4/run=1.failure.json").exists()
    with (folder / "summary.csv").open() as table:
        assert [row["_benchmark_name"] for row in csv.DictReader(table)] == ["c2", "c2", "c1", "c1"]
