"""What a release promised, which every later one must pass. Add to tests/compat; never edit what is there."""

import json
import re
import shutil

import pytest
from harness import ROOT, read_summary

COMPAT = ROOT / "tests/compat"
FOLDERS = sorted(COMPAT.glob("format-*/*"))


def missing(then, now, path=""):
    """What an old document said and the new one does not. It may say more."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [gap for key in then for gap in missing(then[key], now.get(key, ...), f"{path}.{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [
            gap
            for i, pair in enumerate(zip(then, now, strict=True))
            for gap in missing(*pair, f"{path}[{i}]")
        ]
    return [] if now == (pytest.approx(then) if isinstance(then, float) else then) else [(path, then, now)]


@pytest.mark.parametrize("path", sorted(COMPAT.glob("scenarios/*.lua")), ids=lambda path: path.name)
def test_a_released_scenario_runs(benchlua, tmp_path, path):
    # On a busy machine a schedule can fall so far behind that no bound settles the thresholds.
    benchlua("run", path, "--mock", "--out", "run", expect=(0, 4))
    summary = read_summary(tmp_path / "run")
    expected = re.search(r"Expect: (\d+) ok, (\d+) failed, (\d+) cancelled", path.read_text()).groups()
    assert [summary["requests"][kind] for kind in ("ok", "failed", "cancelled")] == list(map(int, expected))
    assert all(threshold["pass"] for threshold in summary["thresholds"])


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_released_folder_gives_the_same_summary(benchlua, tmp_path, folder):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "summary.json").unlink()
    benchlua("report", copy)
    assert missing(read_summary(folder), read_summary(copy)) == []
    assert (copy / "report.html").stat().st_size > 0


def test_a_released_folder_serves_in_a_comparison(benchlua):
    folder = COMPAT / "format-1/shards"
    benchlua("compare", folder, folder, "--out", "compared")


@pytest.mark.parametrize(
    "command", [("report", "newer"), ("compare", "newer", "newer")], ids=lambda words: words[0]
)
def test_a_newer_format_is_refused_and_left_alone(benchlua, tmp_path, command):
    copy = shutil.copytree(COMPAT / "format-1/sessions", tmp_path / "newer")
    for path in copy.glob("*.json"):
        path.write_text(json.dumps({**json.loads(path.read_text()), "format": 1000}))
    before = {path: path.read_bytes() for path in copy.iterdir()}
    assert "format 1000, and this benchlua reads up to" in benchlua(*command, expect=2).err
    assert {path: path.read_bytes() for path in copy.iterdir()} == before
