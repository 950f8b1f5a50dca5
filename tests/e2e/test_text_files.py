"""Every kind of file that a user saves is decoded by the same rules."""

import gzip
import json

import pytest

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SCENARIO = """local bl = require("benchlua")
return bl.scenario({ dataset = %s, load = { concurrency = 1, requests = 1 } })"""


def first_prompt(benchlua, **more):
    result = benchlua("run", "scenario.lua", "--mock", "--dry-run", "--tokenizer", "none", **more)
    return result.lines[0]["body"]["messages"][0]["content"], result.err


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_scenario_and_a_short_prompt_file(benchlua, tmp_path, encoding):
    (tmp_path / "naïve.txt").write_bytes("Café".encode(encoding))
    (tmp_path / "scenario.lua").write_bytes((SCENARIO % 'bl.datasets.file("naïve.txt")').encode(encoding))
    prompt, err = first_prompt(benchlua)
    assert prompt == "Café" and ("scenario.lua is not UTF-8" in err) == (encoding == "cp1252")


def test_a_scenario_with_a_comment_in_another_code_page_runs(benchlua, tmp_path):
    source = "-- 你好世界\n" + SCENARIO % 'function() return "Hi" end'
    (tmp_path / "scenario.lua").write_bytes(source.encode("gbk"))
    prompt, err = first_prompt(benchlua)
    assert prompt == "Hi" and "is not UTF-8" in err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("one\nПривет, мир\n".encode("cp1251"), "rows:2: is not UTF-8 text"),
        ("é\n".encode() + b"caf\xe9\n", "rows:2: is not UTF-8 text"),
        (gzip.compress(b"one\n", mtime=0) + b"appended\n", "gzip data is damaged"),
    ],
)
def test_rows_are_refused_rather_than_garbled_or_lost(dry_run, tmp_path, content, words):
    (tmp_path / "rows").write_bytes(content)
    assert words in dry_run('bl.datasets.file("rows")', expect=2).err


def test_a_stored_run_that_powershell_saved_again(benchlua, tmp_path):
    (tmp_path / "scenario.lua").write_text(
        SCENARIO % 'function() return { prompt = "Hi", max_tokens = 2 } end'
    )
    benchlua("run", "scenario.lua", "--mock", "--out", "out")
    for name, encoding in [
        ("run.json", "utf-16"),
        ("summary.json", "utf-16"),
        ("requests.jsonl", "utf-8-sig"),
    ]:
        path = tmp_path / "out" / name
        path.write_bytes(path.read_text().encode(encoding))
    assert json.loads(benchlua("report", "out", "--json").out)["requests"]["ok"] == 1
