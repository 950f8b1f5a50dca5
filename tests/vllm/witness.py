"""The servers of this suite, the scripts that they play, and the comparison of our figures with theirs."""

import json
import math
import statistics
from dataclasses import dataclass
from pathlib import Path

import pytest
from exchanges import measure
from harness import read_lines

KEY = "made-up-key"
REPEATS = 3
TOOL_PARSER = ["--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
PARSERS = [*TOOL_PARSER, "--reasoning-parser", "qwen3"]
# name: (flags, environment)
SERVERS = {
    "plain": (["--max-model-len", 4096], {"TIMED_KV_TOKENS": "8192"}),
    "tool-parser": (TOOL_PARSER, {}),
    "parsers": ([*PARSERS, "--api-key", KEY], {}),
    "rust": ([*PARSERS, "--enable-per-request-metrics"], {"VLLM_USE_RUST_FRONTEND": "1"}),
    "pooling": (["--runner", "pooling"], {}),
}

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
CALL = '<tool_call>{"name": "weather", "arguments": {"city": "~30"}}</tool_call>'
# name: (script, fields of the request). The reasoning parser takes all before </think> for reasoning.
REPLIES = {
    "text": ({"say": "~200"}, {}),
    "reasoning": ({"say": "<think>~20</think>~20"}, {}),
    "bundles": ({"say": "~200", "per_step": 2}, {}),
    "end tokens": ({"say": "~30"}, {"extra": {"ignore_eos": True}}),
    "short": ({"say": "~6"}, {}),
    "tool call": ({"say": "<think>~5</think>" + CALL}, {"tools": TOOLS}),
}

# The Rust front end keeps no log of requests, but its replies hold its timings.
KEEP_TIMINGS = """
local backend = require("benchlua.backends." .. given.target.backend)
given.target.backend = bl.backend({ request = backend.request, decode = function(event, out)
  local whole = event.response or event
  if whole.metrics then out.state.own = bl.json.encode({ metrics = whole.metrics, usage = whole.usage }) end
  backend.decode(event, out)
end })
"""


def on(*servers):
    """Runs a test on each of these servers, which it gets as `vllm`."""
    return pytest.mark.parametrize("vllm", servers, indirect=True)


def scripted(script, text="Go on."):
    return f"{text} SCRIPT{json.dumps(script)}"


def item(reply, max_tokens, **script):
    said, fields = REPLIES[reply]
    return {"prompt": scripted({**said, **script}), "max_tokens": max_tokens, **fields}


@dataclass
class Vllm:
    name: str
    log: Path
    target: dict

    @property
    def url(self):
        return self.target["url"]

    def finished(self):
        """Every request so far, as vLLM measured it, in the names and units of our records."""
        return [
            {
                "max_tokens": line["max_tokens_param"],
                "input_tokens": line["num_prompt_tokens"],
                "output_tokens": line["num_generation_tokens"],
                "cached_tokens": line["num_cached_tokens"],
                "preemptions": line["num_preemptions"],
                "ttft_ms": (line["e2e_latency"] - line["decode_time"]) * 1e3,
                "tpot_ms": line["mean_time_per_output_token"] * 1e3,
                "e2el_ms": line["e2e_latency"] * 1e3,
            }
            for line in read_lines(self.log)
        ]

    def measure(self, benchlua, folder, items, **options):
        """As exchanges.measure, with each item's figures in `run.ours`, vLLM's in `run.own`, and both in `run.pairs`.

        Requests are told apart by max_tokens.
        """
        lua = KEEP_TIMINGS if self.name == "rust" else ""
        items = [{**item, "tags": {"number": number}} for number, item in enumerate(items)]
        run = measure(benchlua, folder, items=items, lua=lua, **{**self.target, **options})
        assert [record["error"] for record in run.records if record.get("error")] == []
        run.ours = [figures(run.summary["by_tag"]["number"][str(number)]) for number in range(len(items))]
        if self.name == "rust":
            own = {reply["e2el"]: from_reply(json.loads(reply["state"]["own"])) for reply in run.replies}
            run.own = [
                own[min(own, key=lambda s: abs(s * 1e3 - record["e2el_ms"]))] for record in run.records
            ]
        else:
            own = {request["max_tokens"]: request for request in self.finished()}
            run.own = [own[item.get("max_tokens")] for item in items]
        run.pairs = list(zip(run.ours, run.own))
        return run

    def measure_each_reply(self, benchlua, folder, replies, **options):
        """Several of each of these REPLIES, batched together. Gives each one's pairs, once the counts agree."""
        names = replies * REPEATS
        items = [item(name, 70 + number) for number, name in enumerate(names)]
        run = self.measure(benchlua, folder, items, load={"requests": len(items), "rate": 40}, **options)
        assert_same_counts(run)
        return {reply: [pair for name, pair in zip(names, run.pairs) if name == reply] for reply in replies}


def from_reply(event):
    metrics, usage = event["metrics"], event["usage"]
    ttft_ms = metrics["queue_time_ms"] + metrics["time_to_first_token_ms"]
    return {
        "input_tokens": usage.get("prompt_tokens") or usage["input_tokens"],
        "output_tokens": usage.get("completion_tokens") or usage["output_tokens"],
        "ttft_ms": ttft_ms,
        "tpot_ms": metrics["mean_itl_ms"],
        "e2el_ms": ttft_ms + metrics["generation_time_ms"],
    }


def figures(group):
    """What the summary says of a group that holds one request."""
    times = {name: group["metrics"][name] for name in ("ttft_ms", "ttfa_ms", "tpot_ms", "e2el_ms")}
    return {
        **{f"{name}_tokens": group["tokens"][name] for name in ("input", "output", "cached", "reasoning")},
        **{name: time and time["p50"] for name, time in times.items()},
        "unsound": {
            name: time["unsound"]["reason"] for name, time in times.items() if time and time.get("unsound")
        },
    }


def assert_same_counts(run):
    for name in ("input_tokens", "output_tokens"):
        assert [ours[name] for ours in run.ours] == [own[name] for own in run.own], name


def disagreement(pairs, figure, later_by_ms=0):
    """Says how our figure is off, if it is: by more than both 5% and 3 ms, or by more than 10%.

    Most of the (ours, own) pairs must be off: a busy machine delays single replies inside the server.
    """
    off = []
    for ours, own in pairs:
        allowed = min(max(3, 0.05 * own[figure]), 0.1 * own[figure])
        if ours[figure] is None or figure in ours["unsound"]:
            off.append(f"{ours['unsound'].get(figure)} for {own[figure]:.1f}")
        elif not -allowed <= ours[figure] - own[figure] <= allowed + later_by_ms:
            off.append(f"{ours[figure]:.1f} for {own[figure]:.1f}")
    errors = [ours[figure] - own[figure] for ours, own in pairs if ours[figure] is not None] or [math.nan]
    print(
        f"{figure} {statistics.median(own[figure] for _, own in pairs):.1f} {statistics.median(errors):+.2f}",
        end="  ",
    )
    return f"{figure}: {', '.join(off)}" if len(off) > len(pairs) / 2 else None


def assert_same_times(pairs, figures=("ttft_ms", "tpot_ms", "e2el_ms"), later_by_ms=0):
    wrong = [disagreement(pairs, figure, 0 if figure == "tpot_ms" else later_by_ms) for figure in figures]
    assert not any(wrong), "; ".join(filter(None, wrong))
