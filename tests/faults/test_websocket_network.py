"""Voice sessions over a link that loses, delays and cuts traffic."""

import os
import time

import pytest
from accounts import accounted_for, finish
from network import network
from socket_server import write_wav
from test_network import start_run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")

CALLS = """local audio = bl.media.file("speech.wav")
return bl.scenario({{
  target = {{ backend = "openai-realtime", model = "mock", tokenizer = false, {target} }},
  dataset = function() return {{ audio = audio, max_tokens = 20 }} end,
  load = {{ arrivals = bl.arrivals.constant(), rate = 20, requests = {requests} }},
}})"""


@pytest.fixture
def calls(scenario, tmp_path):
    write_wav(tmp_path / "speech.wav", b"\x00\x10" * 7200)
    return lambda requests, target="": scenario(CALLS.format(requests=requests, target=target))


def test_loss_makes_pauses_in_the_sound_and_is_not_our_lag(calls, tmp_path):
    with network(tmp_path) as link:
        client = start_run(link, calls(80))
        link.drop(5)
        finish(client)
    records, summary = accounted_for(tmp_path / "out", 80)
    assert summary["requests"]["ok"] == 80
    assert all(
        record["quantities"]["audio_s"] == 0.4 and len(record["message_lag_ms"]) == 18 for record in records
    )
    assert summary["metrics"]["underrun_ms"]["max"] > 10
    assert summary["client"]["message_lag_ms"]["p90"] < 10


def test_delay_shows_in_response_latency_and_twice_in_connect(calls, tmp_path):
    with network(tmp_path, delay_ms=40) as link:
        finish(start_run(link, calls(30)))
    metrics = accounted_for(tmp_path / "out", 30)[1]["metrics"]
    assert metrics["response_latency_ms"]["count"] == 30
    assert metrics["response_latency_ms"]["min"] >= 128 and metrics["connect_ms"]["min"] >= 156


def test_a_partition_times_turns_out_and_later_ones_succeed(calls, tmp_path):
    with network(tmp_path) as link:
        client = start_run(link, calls(140, "idle_timeout = 1"))
        link.drop(100)
        time.sleep(2.5)
        link.drop(0)
        finish(client)
    records, _ = accounted_for(tmp_path / "out", 140)
    assert {record["error"]["code"] for record in records if not record["ok"]} >= {
        "idle_timeout",
        "connect_timeout",
    }
    assert all(record["ok"] for record in records[-10:])
