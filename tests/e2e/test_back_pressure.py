"""A script that cannot keep up slows the load and says so; and large requests and replies stay whole."""

import base64
import json
import threading
import time
from pathlib import Path

import pytest
from harness import read_records, read_summary
from stub_server import chat_chunk

# More than the client reads ahead, and than the kernel's buffers hold at both ends.
KERNEL_BUFFERS = sum(int(Path(f"/proc/sys/net/ipv4/tcp_{way}mem").read_text().split()[2]) for way in "rw")
FLOOD_MB = 150 + KERNEL_BUFFERS // 2**20
LINE = b"[1]" + b" " * 2**20 + b"\n"

# The first measured reply keeps the script busy until the file `go` exists.
STUCK = """
local function wait_for_go()
  while not io.open("go") do os.execute("sleep 0.02") end
end
local frames = 0
local backend = bl.backend({
  framing = "ndjson",
  end_marker = false,
  request = function() return { path = "/v1/completions", json = {} } end,
  decode = function(_, out)
    frames = frames + 1
    if frames == 2 then wait_for_go() end
    out:tick()
    out:usage({ input_tokens = 1, output_tokens = 1 })
  end,
})
return bl.scenario({ target = { url = %r, backend = backend, %s }, load = %s,
  dataset = function() return "Hi" end })
"""


class Flood:
    """Sends `megabytes` in each reply, and lets the script go on once the client has stopped taking them."""

    def __init__(self, folder, megabytes, at_least, quiet_s, hang_up=False):
        self.go, self.megabytes, self.hang_up = folder / "go", megabytes, hang_up
        self.sent, self.sent_when_stuck = 0, None
        threading.Thread(target=self.watch, args=(at_least, quiet_s), daemon=True).start()

    def __call__(self, exchange):
        exchange.begin()
        for _ in range(self.megabytes if exchange.number else 0):
            exchange.write(LINE)
            self.sent += 1
            if self.hang_up and self.go.exists():
                return exchange.hang_up()
        exchange.write("[]\n")
        return exchange.end()

    def watch(self, at_least, quiet_s):
        before, deadline = -1, time.monotonic() + 100
        while (self.sent < at_least or self.sent != before) and time.monotonic() < deadline:
            before = self.sent
            time.sleep(quiet_s if before >= at_least else 0.02)
        self.sent_when_stuck = self.sent
        self.go.touch()


@pytest.mark.parametrize("load", ["concurrency = 2", "rate = 2000, concurrency = 2"])
def test_no_request_starts_while_replies_lie_unread(benchlua, scenario, server, tmp_path, load):
    flood = Flood(tmp_path, 1, at_least=30, quiet_s=1)
    benchlua("run", scenario(STUCK % (server(flood).url, "", f"{{ {load}, requests = 60 }}")), "--out", "out")
    summary = read_summary(tmp_path / "out")
    assert flood.sent_when_stuck < 45
    assert summary["complete"] and summary["requests"]["ok"] == 60
    assert summary["client"]["held_ms"] > 0
    assert any("The script fell behind" in reason for reason in summary["verdict"]["reasons"])
    assert not summary["overloaded"]
    assert [why["cause"] for why in summary["why"]] == ["client"]


def test_a_reply_waits_in_its_socket_and_no_timeout_counts_that(benchlua, scenario, server, tmp_path):
    flood = Flood(tmp_path, FLOOD_MB, at_least=120, quiet_s=3)
    text = STUCK % (server(flood).url, "idle_timeout = 2.5", "{ concurrency = 1, requests = 1 }")
    done = benchlua("run", scenario(text), "--out", "out")
    summary = read_summary(tmp_path / "out")
    assert flood.sent_when_stuck < FLOOD_MB
    assert summary["complete"] and summary["requests"]["ok"] == 1
    assert summary["verdict"]["findings"][0]["cause"] == "queue"
    assert "stopped reading" in " ".join((done.out + done.err).split())


def test_a_server_that_gives_up_on_our_pause_is_not_blamed(benchlua, scenario, server, tmp_path):
    flood = Flood(tmp_path, FLOOD_MB, at_least=120, quiet_s=2.5, hang_up=True)
    text = STUCK % (server(flood).url, "", "{ concurrency = 1, requests = 1 }")
    benchlua("run", scenario(text), "--out", "out", expect=None)
    error = read_records(tmp_path / "out")[0]["error"]
    assert (error["kind"], error["code"]) == ("client", "backlog")


@pytest.mark.parametrize("libcurl", [None, 1])
def test_large_bodies_arrive_whole_and_one_that_was_let_go_is_not_resent(
    benchlua, scenario, server, tmp_path, libcurl
):
    def answer(exchange):
        if exchange.number != 2:
            return exchange.stream()
        exchange.begin()
        exchange.event(chat_chunk("a"))
        time.sleep(0.1)
        return exchange.hang_up()

    stub = server(answer)
    text = f"""return bl.scenario({{ target = {{ url = "{stub.url}", backend = "openai" }},
      load = {{ concurrency = 1, requests = 4 }},
      dataset = function(ctx) return ("word%d "):format(ctx.index):rep(50000) end }})"""
    benchlua("run", scenario(text), "--out", "out", env={"BENCHLUA_LIBCURL": libcurl})
    assert [seen.json["prompt"] for seen in stub.requests[1:]] == [f"word{i} " * 50000 for i in range(1, 5)]
    records = read_records(tmp_path / "out")
    assert [record["ok"] for record in records] == [True, False, True, True]
    # The prompt's text is gone by then, and the stub counts 5 tokens.
    assert records[0]["least_input_tokens"] == 50000


def test_a_large_prompt_is_counted_for_a_server_that_does_not(benchlua, scenario, server, tmp_path):
    stub = server(lambda exchange: exchange.stream(usage=False))
    text = f"""return bl.scenario({{ target = {{ url = "{stub.url}", backend = "openai" }},
      load = {{ concurrency = 1, requests = 1 }}, dataset = function() return ("word "):rep(50000) end,
      check = bl.param("check", false) and function() return true end or nil }})"""
    benchlua("run", scenario(text), "--out", "dropped")
    benchlua("run", scenario(text), "--out", "kept", "-p", "check=true")
    counts = [read_records(tmp_path / name)[0]["input_tokens"] for name in ("dropped", "kept")]
    assert counts[0] == counts[1] > 10000


FLOATS = [(i * 7919 % 1000 - 500) / 7e5 for i in range(4096)]
VECTORS = {"floats": FLOATS, "base64": base64.b64encode(bytes(range(256)) * 16).decode()[:4096]}
EMBED = """return bl.scenario({ target = { url = %r, backend = %s },
  load = { concurrency = 1, requests = 4 },
  dataset = function() return { input = { "a", "b", "c" } } end, %s })"""


@pytest.mark.parametrize(("vector", "indent"), [("floats", None), ("floats", 1), ("base64", None)])
def test_unread_vectors_are_still_counted(benchlua, scenario, server, tmp_path, vector, indent):
    def answer(exchange):
        data = [{"embedding": VECTORS[vector]}] * 3
        data = {2: data[:2], 3: [*data[:2], {"embedding": []}]}.get(exchange.number, data)
        body = json.dumps({"data": data, "usage": {"prompt_tokens": 3}}, indent=indent).encode()
        exchange.reply(200, body[:-5000] if exchange.number == 4 else body)

    benchlua("run", scenario(EMBED % (server(answer).url, '"openai-embeddings"', "")), "--out", "out")
    records = read_records(tmp_path / "out")
    assert [record["error"] and record["error"]["kind"] for record in records] == [
        None,
        "server",
        "server",
        "malformed",
    ]
    assert records[0]["input_tokens"] == 3


WHOLE = "assert(#%s[3].embedding == 4096)"
DERIVED = f"""(function()
  local fields = {{}}
  for name, value in pairs(require("benchlua.backends.openai-embeddings")) do fields[name] = value end
  function fields.decode(event, out) {WHOLE % "event.data"} out:results(3) end
  return bl.backend(fields)
end)()"""


@pytest.mark.parametrize(
    ("backend", "reader"),
    [
        ('"openai-embeddings"', f"check = function(reply) return {WHOLE % 'reply.state.embeddings'} end"),
        (
            '"openai-embeddings"',
            f"session = function(ctx) {WHOLE % 'ctx:send(ctx.item).state.embeddings'} end",
        ),
        (DERIVED, ""),
    ],
    ids=["check", "session", "backend"],
)
def test_whoever_reads_vectors_gets_them_whole(benchlua, scenario, server, tmp_path, backend, reader):
    stub = server(lambda exchange: exchange.reply(200, {"data": [{"embedding": FLOATS}] * 3}))
    benchlua("run", scenario(EMBED % (stub.url, backend, reader)), "--out", "out")
    assert read_summary(tmp_path / "out")["requests"]["ok"] == 4
