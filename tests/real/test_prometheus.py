"""A real Prometheus watches a run through --metrics-listen."""

import json
import signal
import subprocess
import urllib.parse

from harness import read_summary, wait_until
from servers import DIRECT, free_port, serving

# After the burst the run idles, so that Prometheus sees the final counts.
SCENARIO = """return bl.scenario({ dataset = bl.datasets.random({ input_tokens = 20, output_tokens = 5 }),
  load = { arrivals = function(ctx) return ctx.index < 30 and 0.01 or 600 end, requests = 31 } })"""


def test_prometheus_counts_what_the_summary_counts(scenario, spawn, tmp_path):
    run = spawn("run", scenario(SCENARIO), "--mock", "--metrics-listen", 0, "--out", "out")
    page = run.stderr.readline().split()[-1]
    assert page.startswith("http://127.0.0.1:")
    job = {"job_name": "benchlua", "static_configs": [{"targets": [page.split("/")[2]]}]}
    (tmp_path / "p.yml").write_text(
        json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [job]})
    )
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", f"--config.file={tmp_path}/p.yml", f"--storage.tsdb.path={tmp_path}/data"]

    def ask(query):
        with DIRECT.open(f"http://{address}/api/v1/query?query={urllib.parse.quote(query)}") as reply:
            return [float(row["value"][1]) for row in json.load(reply)["data"]["result"]]

    with serving(
        [*command, f"--web.listen-address={address}"], f"http://{address}/-/ready", tmp_path / "log"
    ):
        wait_until(lambda: ask('benchlua_requests_total{outcome="ok"}') == [30])
        [tokens], [ttft_s] = ask('benchlua_tokens_total{type="output"}'), ask("benchlua_ttft_seconds_sum")
        [median_s] = ask("histogram_quantile(0.5, benchlua_ttft_seconds_bucket)")
    with DIRECT.open(page) as reply:
        subprocess.run(["promtool", "check", "metrics"], input=reply.read(), check=True)
    run.send_signal(signal.SIGINT)
    run.communicate(timeout=60)
    summary = read_summary(tmp_path / "out")
    ttft = summary["metrics"]["ttft_ms"]
    assert tokens == summary["tokens"]["output"] == 150
    assert abs(ttft_s * 1000 - ttft["sum"]) < 0.01
    assert ttft["p50"] / 2 < median_s * 1000 < ttft["p50"] * 2
