"""Loss, delay and partitions between a client and a server in namespaces of their own."""

import os
import subprocess
import time

import pytest
from accounts import accounted_for, finish, has_measured, streams
from harness import BINARY, clean_environment, wait_until
from network import ADDRESSES, network

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")


def start(link, side, folder, *arguments):
    process = subprocess.Popen(
        [*link.inside(side), BINARY, *map(str, arguments)],
        cwd=folder,
        env=clean_environment(folder),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    link.stack.enter_context(process)
    link.stack.callback(process.kill)
    return process


def start_run(link, path):
    server = start(link, "server", path.parent, "mock", "--host", ADDRESSES["server"], "--ttft", "50ms")
    url = server.stdout.readline().split()[2]
    client = start(link, "client", path.parent, "run", path, "--url", url, "--out", "out")
    wait_until(has_measured(path.parent / "out"))
    return client


def test_loss_slows_replies_and_loses_none(scenario, tmp_path):
    with network(tmp_path) as link:
        client = start_run(link, scenario(streams("rate = 50, requests = 400")))
        link.drop(5)
        finish(client)
    _, summary = accounted_for(tmp_path / "out", 400)
    assert summary["requests"]["ok"] == 400
    assert summary["metrics"]["e2el_ms"]["max"] > 300  # a retransmission after its timeout


def test_delay_shows_in_ttft_and_connect(scenario, tmp_path):
    with network(tmp_path, delay_ms=40) as link:
        finish(start_run(link, scenario(streams("rate = 20, requests = 60"))))
    _, summary = accounted_for(tmp_path / "out", 60)
    metrics = summary["metrics"]
    print({name: metrics[name]["p50"] for name in ("ttft_ms", "connect_ms", "tpot_ms")})
    assert summary["requests"]["ok"] == 60
    assert metrics["ttft_ms"]["min"] >= 128 and metrics["connect_ms"]["min"] >= 78


def test_a_partition_that_heals(scenario, tmp_path):
    with network(tmp_path) as link:
        client = start_run(link, scenario(streams("rate = 50, requests = 500", "timeout = 1.5")))
        link.drop(100)
        time.sleep(3)
        link.drop(0)
        finish(client)
    records, summary = accounted_for(tmp_path / "out", 500)
    assert summary["requests"]["failed"] > 20 and set(summary["requests"]["errors"]) <= {"timeout", "connect"}
    assert all(record["ok"] for record in records[-20:])


def test_a_partition_that_never_heals_ends_with_the_drain(scenario, tmp_path):
    with network(tmp_path) as link:
        client = start_run(link, scenario(streams("rate = 50, duration = 4, drain = 1")))
        link.drop(100)
        finish(client)
    records, summary = accounted_for(tmp_path / "out", 200)
    assert records[-1]["error"]["kind"] == "timeout" and set(summary["requests"]["errors"]) <= {
        "timeout",
        "connect",
    }
