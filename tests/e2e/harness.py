"""What end-to-end tests share, beside their fixtures."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("BENCHLUA", str(ROOT / "build" / "benchlua"))


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        """Standard output as JSON Lines, as --dry-run prints it."""
        return [strict_json(line) for line in self.out.split("\n") if line]


def clean_environment(folder, extra=None):
    """Keeps the developer's keys, proxies, caches and scheduler out of a test."""
    unwanted = ("AWS_", "HF_", "SLURM_", "BENCHLUA_", "JOB_COMPLETION")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(unwanted) and not name.upper().endswith(("_PROXY", "_API_KEY"))
    }
    own = {"XDG_CACHE_HOME": folder / "cache", "HF_HOME": folder / "hf", "HF_HUB_OFFLINE": "1"}
    own |= {
        "AWS_CONFIG_FILE": folder / "aws-config",
        "AWS_SHARED_CREDENTIALS_FILE": folder / "aws-credentials",
    }
    return {name: str(value) for name, value in {**kept, **own, **(extra or {})}.items() if value is not None}


def strict_json(text):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def read_lines(path):
    return [strict_json(line) for line in Path(path).read_text().split("\n") if line]


def read_summary(folder):
    return strict_json((Path(folder) / "summary.json").read_text())


def read_records(folder, phase="measure"):
    """The requests of one phase (None: all), by index and turn."""
    records = [r for r in read_lines(Path(folder) / "requests.jsonl") if phase in (None, r["phase"])]
    return sorted(records, key=lambda record: (record["index"], record.get("turn") or 0))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
