"""The shipped batch script and a bare srun, on Debian's Slurm with three nodes."""

import json
import os
import signal

import pytest
from accounts import has_measured, streams
from harness import ROOT, read_records, read_summary, wait_until
from slurm import HEAD_ADDRESS, cluster

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("slurm"), nodes=3) as made:
        made.url = made.start("head", "benchlua", "mock", "--host", HEAD_ADDRESS).stdout.readline().split()[2]
        yield made


def all_records(folder):
    return [record for index in range(3) for record in read_records(folder / f"shard-{index}")]


def test_srun_alone_splits_the_load_and_merges_it(slurm, scenario):
    path = scenario(streams("rate = 60, requests = 120"))
    srun = slurm.start("head", "srun", "--nodes=3", "benchlua", "run", path, "--url", slurm.url)
    printed = srun.communicate(timeout=120)[0]
    assert srun.returncode == 0 and printed.count("120 ok") == 1
    (folder,) = slurm.folder.glob("results/slurm-*.0-scenario")
    assert sorted(record["index"] for record in all_records(folder)) == list(range(1, 121))
    runs = [json.loads((folder / f"shard-{index}/run.json").read_text()) for index in range(3)]
    assert [run["host"]["name"] for run in runs] == ["node1", "node2", "node3"]
    assert read_summary(folder)["complete"]


def test_the_batch_script_with_a_task_killed(slurm, scenario, tmp_path):
    note_process = f"""setup = function()
      local file = io.open("{tmp_path}/" .. os.getenv("SLURM_PROCID"), "w")
      file:write(io.open("/proc/self/stat"):read("*n")) file:close()
    end,  dataset"""
    path = scenario(streams("rate = 60, duration = 10").replace("  dataset", note_process))
    script = (ROOT / "deploy/slurm.sbatch", path, "--url", slurm.url, "--shard-timeout", "10s")
    job = slurm.ask("sbatch", "--parsable", "--nodes=3", *script).strip()
    folder = slurm.folder / f"results/slurm-{job}"
    wait_until(has_measured(folder / "shard-1"))
    os.kill(int((tmp_path / "1").read_text()), signal.SIGKILL)
    wait_until(lambda: "JobState=FAILED" in slurm.ask("scontrol", "show", "job", job), 120)

    printed = (slurm.folder / f"slurm-{job}.out").read_text()
    print(printed)
    assert "shard-1 stopped without an end mark" in printed
    summary, records = read_summary(folder), all_records(folder)
    assert not summary["complete"] and not summary["verdict"]["valid"]
    assert 400 < summary["requests"]["ok"] == len(records) < 600
