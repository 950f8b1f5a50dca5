"""Runs the examples of README.md and docs/.

- A ```lua block that holds `return bl.scenario` runs with --mock, and every other one must compile.
- A ```sh block's `benchlua ... --mock` lines run in order. Its other `benchlua` lines need a real server
  or earlier results, so only their commands and flags are checked. `benchlua new` lines run too.
- A block whose first line is a comment that starts with a file name (`-- backends/mine.lua`) is saved
  under that name for the page's other examples. So is a block fenced as ```jsonl title=prompts.jsonl.

Examples run in a folder that holds scenarios/ and datasets/, as a checkout does. A load of minutes is
cut short by a wrapper around the scenario; everything else is as the page has it.
"""

import functools
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BINARY, ROOT, clean_environment, read_summary

PAGES = [page for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))] if page.exists()]
FENCE = re.compile(r"^( *)```(\w*)([^\n]*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
PROGRAM = re.compile(r"(?<![\w/.-])(?:\./)?(?:build/)?benchlua(?= +[a-z-])")
# An example's thresholds are not meant for the mock (1), and on a busy machine noise may leave one open (4).
MEASURED = (0, 1, 4)

SHORTEN = """
local bl = require("benchlua")
local define, seconds = bl.scenario, require("benchlua.util.units").seconds
local function shorten(part, limit_s)
  if not part then return end
  if part.duration then part.duration = math.min(seconds(part.duration), limit_s) end
  if part.requests then part.requests = math.min(part.requests, 8) end
end
local function shorten_load(load)
  shorten(load, 1)
  shorten(load and load.warmup, 0.3)
  for _, stage in ipairs(load and load.stages or {}) do shorten(stage, 0.5) end
  if load then load.drain = 5 end
end
bl.scenario = function(fields)
  shorten_load(fields.load)
  for _, workload in pairs(fields.workloads or {}) do shorten_load(workload.load) end
  bl.scenario = define
  return define(fields)
end
""".replace("\n", " ")


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str
    file_name: str | None

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def is_scenario(self):
        return self.language == "lua" and "return bl.scenario" in self.text

    @property
    def commands(self):
        """Its lines that call benchlua, without comments."""
        lines = self.text.replace("\\\n", " ").split("\n") if self.language == "sh" else []
        lines = [re.sub(r"(^|\s)#.*", "", line).strip() for line in lines]
        return [line for line in lines if PROGRAM.search(line)]


def blocks_of(page):
    text = page.read_text()
    for match in FENCE.finditer(text):
        indent, language, rest, body = match.groups()
        body = re.sub(f"(?m)^{indent}", "", body)
        named = re.search(r"title=\"?([\w./-]+)", rest) or re.match(r"-- ([\w/-]+\.lua)\b", body)
        yield Block(page, text.count("\n", 0, match.start()) + 1, language, body, named and named[1])


BLOCKS = [block for page in PAGES for block in blocks_of(page)]


def each(condition):
    return pytest.mark.parametrize("block", [block for block in BLOCKS if condition(block)], ids=str)


def save(block, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text((SHORTEN if block.is_scenario else "") + block.text)


@pytest.fixture
def checkout(tmp_path, block):
    for name in ("scenarios", "datasets"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for path in (tmp_path / "scenarios").glob("*.lua"):
        if "return bl.scenario" in path.read_text():
            path.write_text(SHORTEN + path.read_text())
    for other in BLOCKS:
        if other.page == block.page and other.file_name:
            save(other, tmp_path / other.file_name)
    return tmp_path


@each(lambda block: block.is_scenario)
def test_a_scenario_runs(block, checkout, benchlua):
    path = checkout / (block.file_name or "example.lua")
    save(block, path)
    fast = ("--mock-option", "ttft=2ms", "--mock-option", "itl=0.2ms")
    benchlua("run", path, "--mock", *fast, "--out", "out", expect=MEASURED)
    summary = read_summary(checkout / "out")
    assert summary["complete"]
    assert summary["requests"]["ok"] + summary["requests"]["cancelled"] > 0


@each(lambda block: block.language == "lua" and not block.is_scenario)
def test_a_fragment_compiles(block):
    """A fragment is statements, an expression, or some fields of a table."""
    check = """
        local text = io.read("*a")
        local chunk, why = loadstring(text)
        assert(chunk or loadstring("return " .. text) or loadstring("return {" .. text .. "\\n}"), why)
    """
    done = subprocess.run(
        ["luajit", "-e", check], input=block.text, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


def is_runnable(line):
    scheduled = re.match(r"(srun|sbatch|kubectl|podman|docker|ssh)\b", line)
    return not scheduled and re.search(r" --mock(\s|$)|benchlua new ", line)


@each(lambda block: any(map(is_runnable, block.commands)))
def test_commands_run(block, checkout):
    for line in filter(is_runnable, block.commands):
        command = PROGRAM.sub(shlex.quote(BINARY), re.sub(r"^scripts/build && ", "", line))
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=checkout,
            env=clean_environment(checkout),
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode in MEASURED and "Sanitizer" not in done.stderr, f"{line}\n{done.stderr}"
        assert done.returncode == 0 or done.stdout, f"{line}\n{done.stderr}"


@functools.cache
def flags_of(*command):
    done = subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return {"--help", *re.findall(r"--[a-z][\w-]*", done.stdout)}


@each(lambda block: block.commands)
def test_commands_and_flags_exist(block):
    for line in block.commands:
        for call in PROGRAM.split(line)[1:]:
            words = re.split(r"[|;&>)]", re.sub(r"'[^']*'|\"[^\"]*\"", "TEXT", call))[0].split()
            if words[0].startswith("-") or re.match(r"(podman|docker) ", line):
                continue
            known = flags_of(*words[: 2 if words[0] == "bench" else 1])
            used = {word.split("=")[0].replace("_", "-") for word in words if re.match(r"--\w", word)}
            assert used <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{page.name} links to {path}#{anchor}"
