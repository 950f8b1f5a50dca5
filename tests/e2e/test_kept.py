"""Prompts and replies are kept in a private file of bounded size, and `benchlua show` prints them."""

import re
import stat
import time

import pytest
from exchanges import after_probe, measure
from harness import ROOT, read_lines

KEY = "sk-made-up-7q4zx81kw5"


def echo(exchange):
    prompt = exchange.json["messages"][-1]["content"]
    if "refuse" in prompt:
        return exchange.reply(400, {"error": {"message": "no"}})
    time.sleep(1.5 if "slow" in prompt else 0)
    return exchange.stream(["REPLY to ", prompt])


@pytest.fixture
def run(benchlua, server, tmp_path):
    def start(prompts, *flags, **fields):
        items = [{"prompt": prompt} for prompt in prompts]
        load = {"requests": len(items), "concurrency": 4}
        return measure(
            benchlua, tmp_path, server(after_probe(echo)).url, *flags, items=items, load=load, **fields
        )

    return start


@pytest.mark.parametrize("workers", [1, 2])
def test_the_failed_and_the_slowest_are_shown(benchlua, server, tmp_path, workers):
    (tmp_path / "prompts.txt").write_text("ALPHA\nrefuse BRAVO\nslow CHARLIE\nDELTA\n")
    folder, flags = "out", ("--requests", 4, "--concurrency", 4, "--workers", workers, "--out", "out")
    path = tmp_path / "scenario.lua"
    path.write_text("""local bl = require("benchlua")
      return bl.scenario({ dataset = bl.datasets.file({ path = "prompts.txt", shuffle = false }) })""")
    benchlua("run", path, "--url", server(echo).url, *flags)
    failed = benchlua("show", folder, "--failed").out
    assert "refuse BRAVO" in failed and "HTTP 400: no" in failed and "ALPHA" not in failed
    assert benchlua("show", folder).out == failed
    slowest = benchlua("show", folder, "--slowest", 1).out
    assert "request 3: ok" in slowest and "REPLY to slow CHARLIE" in slowest and "BRAVO" not in slowest
    assert [line["text"] for line in benchlua("show", folder, "--index", 4, "--json").lines] == [
        "REPLY to DELTA"
    ]


def test_they_are_in_one_private_file_with_secrets_masked(run, benchlua, tmp_path):
    exports = ("--requests-csv", "r.csv", "--markdown", "r.md")
    result = run([f"CONFIDENTIAL {KEY} \x1b[2J"], *exports, env={"OPENAI_API_KEY": KEY})
    files = [*result.folder.iterdir(), tmp_path / "r.csv", tmp_path / "r.md"]
    (kept,) = [path for path in files if "CONFIDENTIAL" in path.read_text()]
    assert (kept.name, stat.S_IMODE(kept.stat().st_mode)) == ("exchanges.jsonl", 0o600)
    shown = benchlua("show", result.folder).out
    assert "CONFIDENTIAL [redacted]" in shown and KEY not in kept.read_text() and "\x1b" not in shown


def test_a_cut_leaves_no_half_of_a_key(run):
    prompts = ["x" * shift + f" {KEY}" * 600 for shift in range(3)]
    kept = (run(prompts, env={"OPENAI_API_KEY": KEY}).folder / "exchanges.jsonl").read_text()
    assert "bytes left out" in kept and not re.search("sk-made|zx81kw5", kept)


def test_the_default_is_bounded_and_all_is_whole(run, benchlua):
    prompts = [f"START {'long ' * 4000}END"] * 25 + ["refuse"] * 75
    folder = run(prompts).folder
    kept = read_lines(folder / "exchanges.jsonl")
    assert len(kept) == 50 + 20 and max(len(line["request"]) for line in kept) < 8000
    absent = min(set(range(1, 101)) - {line["index"] for line in kept})
    assert "--keep all" in benchlua("show", folder, "--index", absent, expect=2).err
    whole = read_lines(run(prompts, "--keep", "all").folder / "exchanges.jsonl")
    assert len(whole) == 100 and sum(line["text"] == "REPLY to " + prompts[0] for line in whole) == 25


def test_nothing_kept_is_said_so(run, benchlua):
    for folder in (run(["a"], "--keep", "none").folder, ROOT / "tests/compat/format-1/sessions"):
        assert "has no exchanges.jsonl" in benchlua("show", folder, expect=2).err
    assert "all or none" in run(["a"], "--keep", "some", expect=2).err
