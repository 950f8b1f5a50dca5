"""Runs a few requests against a server, and returns what the scenario and the run folder saw."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

from harness import read_lines, read_records, read_summary

SCENARIO = """local bl = require("benchlua")
local given = bl.json.decode(bl.read("given.json"))
local replies = assert(io.open(given.replies, "w"))
%s
return bl.scenario({
  target = given.target,
  load = given.load,
  dataset = function(ctx) return given.items[(ctx.index - 1) %% #given.items + 1] end,
  session = function(ctx)
    replies:write(bl.json.encode(ctx:send(ctx.item)), "\\n")
    replies:flush()
  end,
})
"""


def measure(benchlua, folder, url, *flags, items=None, load=None, lua="", env=None, expect=0, **target):
    """`target` holds the target's fields, and `lua` may edit given.target. Each item is sent once."""
    home = Path(tempfile.mkdtemp(dir=folder))
    items = items or [{"prompt": "Say something.", "max_tokens": 16}]
    given = {
        "target": {"url": url, **target},
        "items": items,
        "load": load or {"requests": len(items), "concurrency": 1},
        "replies": str(home / "replies.txt"),
    }
    (home / "given.json").write_text(json.dumps(given, default=str))
    (home / "scenario.lua").write_text(SCENARIO % lua)
    out = home / "out"
    done = benchlua("run", home / "scenario.lua", "--out", out, *flags, env=env, expect=expect)
    run = SimpleNamespace(out=done.out, err=done.err, code=done.code, folder=out)
    if (out / "summary.json").exists():
        run.summary, run.records, run.replies = (
            read_summary(out),
            read_records(out),
            read_lines(given["replies"]),
        )
        run.record, run.reply = (run.records or [None])[0], (run.replies or [None])[0]
    return run


def after_probe(handler):
    """A StubServer handler that answers the probe well, and leaves the rest to `handler`."""
    return lambda exchange: handler(exchange) if exchange.number else exchange.stream()


def all_output(run):
    """Everything that a run printed or wrote."""
    return run.out + run.err + "".join(path.read_text() for path in run.folder.rglob("*") if path.is_file())
