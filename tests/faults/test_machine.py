"""Faults of the server's process, and of the client's clock, disk and output."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from accounts import accounted_for, finish, has_measured, streams
from harness import read_summary, wait_until


def test_a_server_killed_and_restarted(spawn, mock, scenario, tmp_path):
    server = mock()
    client = spawn("run", scenario(streams("rate = 50, requests = 400")), "--url", server.url, "--out", "out")
    wait_until(has_measured(tmp_path / "out"))
    server.kill()
    time.sleep(1)
    mock("--port", server.url.rsplit(":", 1)[1])
    finish(client)
    records, summary = accounted_for(tmp_path / "out", 400)
    assert set(summary["requests"]["errors"]) == {"truncated", "connect"}
    assert all(record["ok"] for record in records[-20:])


@pytest.mark.parametrize(
    ("fault", "kinds"), [("drip", set()), ("reset", {"truncated"}), ("stall", {"timeout"})]
)
def test_drips_resets_and_stalls(benchlua, mock, scenario, tmp_path, fault, kinds):
    server = mock("--fault", f"{fault}=30%", "--fault-skip", 1)
    path = scenario(streams("rate = 100, requests = 200", "idle_timeout = 2"))
    benchlua("run", path, "--url", server.url, "--out", "out")
    _, summary = accounted_for(tmp_path / "out", 200)
    assert set(summary["requests"]["errors"]) == kinds


@pytest.mark.parametrize("step", ["+3600", "-3600"])
def test_a_clock_step_moves_no_figure(spawn, mock, scenario, tmp_path, step):
    """Only the client's view of the wall clock steps, so the kernel's stamps stay an hour off from then on."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    offset = tmp_path / "offset"
    offset.write_text("+0")
    faked = {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": offset,
        "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1,
    }
    path = scenario(
        streams("rate = 20, requests = 100").replace(
            "  dataset", "  teardown = function() io.stderr:write('clock ', os.time(), '\\n') end, dataset"
        )
    )
    client = spawn("run", path, "--url", mock("--ttft", "50ms").url, "--out", "out", env=faked)
    wait_until(has_measured(tmp_path / "out"))
    (tmp_path / "next").write_text(step)
    (tmp_path / "next").replace(offset)
    seen = int(finish(client).split("clock ")[1].split()[0])
    assert seen - time.time() == pytest.approx(int(step), abs=120)
    records, summary = accounted_for(tmp_path / "out", 100)
    assert summary["requests"]["ok"] == 100 and 4.9 < summary["duration_s"] < 60
    assert all(49 <= record["ttft_ms"] < 30000 and min(record["itl_ms"]) >= 0 for record in records)


@pytest.fixture
def small_disk(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("mounting needs root")
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_full_disk_ends_the_run_and_keeps_what_was_written(benchlua, scenario, small_disk, workers):
    path, out = scenario(streams("rate = 200, duration = 600")), small_disk / "out"
    result = benchlua("run", path, "--mock", "--workers", workers, "--out", out, expect=5)
    assert "No space left on device" in result.err and "ttft" in result.out
    subprocess.run(["mount", "-o", "remount,size=16m", small_disk], check=True)
    whole_lines = [line for file in out.rglob("requests.jsonl") for line in file.read_text().split("\n")[:-1]]
    benchlua("report", out, expect=(0, 4))
    summary = read_summary(out)
    assert not summary["complete"]
    assert summary["requests"]["sent"] == sum('"measure"' in line for line in whole_lines) > 50


@pytest.mark.parametrize("workers", [1, 2])
def test_closed_output_pipes_stop_nothing(spawn, scenario, tmp_path, workers):
    path = scenario(streams("rate = 20, requests = 120"))
    client = spawn("run", path, "--mock", "--workers", workers, "--out", "out")
    client.stdout.close()
    client.stderr.close()
    assert client.wait(120) == 0
    assert read_summary(tmp_path / "out")["requests"]["ok"] == 120


def test_a_dry_run_ends_when_its_reader_does(spawn, scenario):
    client = spawn("run", scenario(streams("rate = 1000, duration = 1e6")), "--mock", "--dry-run")
    # Enough lines for the writing to have been compiled.
    assert all(client.stdout.readline().startswith("{") for _ in range(2000))
    client.stdout.close()
    assert client.wait(60) == 0
