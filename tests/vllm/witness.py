"""The servers of this suite, the scripts that they play, and the comparison of our figures with theirs."""

import json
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

    def measure_each_reply(self, benchlua, folder, replies, concurrency=None, **options):
        """Several of each of these REPLIES, batched together. Gives each one's pairs, once the counts agree."""
        names = replies * REPEATS
        items = [item(name, 70 + number) for number, name in enumerate(names)]
        load = {"requests": len(items), **({"concurrency": concurrency} if concurrency else {"rate": 20})}
        run = self.measure(benchlua, folder, items, load=load, **options)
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


def agrees(ours, own, later_by_ms=0):
    """Within 5% or 3 ms, and never off by more than a tenth."""
    allowed = min(max(3, 0.05 * own), 0.1 * own)
    return ours is not None and -allowed <= ours - own <= allowed + later_by_ms


def assert_same_times(pairs, names=("tpot_ms", "e2el_ms"), may_be_unsound=False):
    """Most (ours, own) pairs must agree: a busy machine delays single replies inside the server.

    vLLM's clock misses the time in a gateway, and the wait for its own front end to read the request.
    Unless ttft is compared too, e2el may therefore be as late as the first token was.
    """
    for name in names:
        right = 0
        for ours, own in pairs:
            late_start_ms = (
                max(0, ours["ttft_ms"] - own["ttft_ms"])
                if name == "e2el_ms" and "ttft_ms" not in names
                else 0
            )
            right += (
                may_be_unsound if name in ours["unsound"] else agrees(ours[name], own[name], late_start_ms)
            )
        seen = [(ours["unsound"].get(name) or ours[name], round(own[name], 2)) for ours, own in pairs]
        print(f"  {name}, ours and vLLM's: {seen}")
        assert right > len(pairs) / 2, f"{name}, ours and vLLM's: {seen}"


def assert_each_reply_has_its_times(measured):
    for reply, pairs in measured.items():
        print(reply)
        assert_same_times(pairs, ["e2el_ms"])
        # A tool parser holds back an unknown number of tokens, so that pace may be marked unsound.
        assert_same_times(pairs, ["tpot_ms"], may_be_unsound=reply == "tool call")
