"""Records the timed streams that tests/lua/vllm_recordings_spec.lua plays. It runs only when it is named:

scripts/test vllm tests/vllm/record_streams.py
"""

import http.client
import json
import time
from urllib.parse import urlsplit

import pytest
from harness import ROOT
from witness import TOOLS, from_reply, item, scripted

FOLDER = ROOT / "tests/fixtures/vllm"
CALL = '<tool_call>{"name": "weather", "arguments": {"city": "~8"}}</tool_call>'
REQUESTS = {
    "short": item("short", 20),
    "bundles": item("bundles", 32, per_step=4),
    "reasoning": item("reasoning", 40, say="<think>~12</think>~8"),
    "end-tokens": item("end tokens", 28, say="~6"),
    "tool-call": {"prompt": scripted({"say": CALL}), "max_tokens": 40, "tools": TOOLS},
    "choices": {**item("text", 12), "extra": {"n": 4}},
    "text": item("text", 40),
}
# The server, the gateway in front of it, the backend and the request.
RECORDINGS = [
    ("plain", None, "openai", "short"),
    ("plain", None, "openai-chat", "bundles"),
    ("plain", None, "openai-chat", "choices"),
    ("plain", None, "openai-chat", "reasoning"),
    ("plain", None, "openai-responses", "end-tokens"),
    ("tool-parser", None, "openai-chat", "end-tokens"),
    ("tool-parser", None, "openai-chat", "tool-call"),
    ("parsers", None, "openai-chat", "reasoning"),
    ("parsers", None, "openai-responses", "reasoning"),
    ("parsers", None, "anthropic", "reasoning"),
    ("rust", None, "openai-chat", "end-tokens"),
    ("rust", "nginx", "openai-chat", "text"),
    ("tool-parser", "litellm", "openai-chat", "end-tokens"),
    ("tool-parser", "litellm", "anthropic", "tool-call"),
    ("tool-parser", "sglang_router", "openai-chat", "end-tokens"),
]


def timed_reads(url, body, key):
    """What each read of the reply gave, and when."""
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    connection.connect()
    sent = time.monotonic()
    headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})}
    connection.request("POST", address.path, json.dumps(body), headers)
    with connection.getresponse() as response:
        assert response.status == 200, response.read()
        while data := response.read1(1 << 20):
            yield {"at_ms": round((time.monotonic() - sent) * 1e3, 1), "data": data.decode()}


@pytest.mark.parametrize(("vllm", "gateway", "backend", "kind"), RECORDINGS, indirect=["vllm"])
def test_record(benchlua, scenario, vllm, behind, gateway, backend, kind):
    target = {**(behind(gateway, vllm) if gateway else vllm).target, "backend": backend}
    given = json.dumps({"target": target, "item": REQUESTS[kind]})
    path = scenario(
        f"local given = bl.json.decode([==[{given}]==]) return bl.scenario({{ target = given.target,"
        "dataset = function() return given.item end, load = { requests = 1 } })"
    )
    (request,) = benchlua("run", path, "--dry-run").lines
    for _ in ("to warm the route", "to keep"):
        reads = list(timed_reads(request["url"], request["body"], target.get("api_key")))

    last_event = "".join(read["data"] for read in reads).split("data: ")[-2]
    own = from_reply(json.loads(last_event)) if vllm.name == "rust" else vllm.finished()[-1]
    head = {"backend": backend, "item": REQUESTS[kind], "own": {k: round(v, 2) for k, v in own.items()}}
    FOLDER.mkdir(exist_ok=True)
    name = ".".join(filter(None, [vllm.name, gateway, backend, kind, "jsonl"]))
    (FOLDER / name).write_text("".join(json.dumps(line) + "\n" for line in [head, *reads]))
