"""What the release checks share."""

import json
import subprocess

from harness import ROOT


def run(*command, cwd=ROOT, **options):
    """Returns the standard output of a command that must succeed."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, (
        f"{command}: exit {done.returncode}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    )
    return done.stdout


def check_first_run(summary_text):
    summary = json.loads(summary_text)
    assert summary["complete"]
    assert summary["requests"]["ok"] == summary["requests"]["sent"] > 0
    assert summary["metrics"]["ttft_ms"]["p50"] > 0
