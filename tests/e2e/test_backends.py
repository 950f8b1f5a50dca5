"""The built-in backends against the mock, and backends of the user's own."""

import io
import json
import re
import wave

import pytest
from exchanges import measure
from harness import ROOT, read_records, read_summary

# These have tests of their own.
MEDIA = {"openai-speech", "openai-images", "openai-realtime", "vllm-realtime"}
BUILT_IN = sorted({path.stem for path in (ROOT / "lua/benchlua/backends").glob("*.lua")} - MEDIA)
WHOLE_REPLIES = {"openai-embeddings", "rerank", "deepspeed-mii"}
NO_OUTPUT = {"openai-embeddings", "rerank"}
CHAT = ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama"]
FAST = ("--ttft", "1ms", "--itl", "1ms")
ITEM = {"prompt": "Say something now.", "max_tokens": 6, "audio": "RIFF"}
SIMPLEST = """return bl.scenario({ target = { url = "%s", backend = "%s" }, load = { requests = 2 },
  dataset = bl.datasets.random({ input_tokens = 20, output_tokens = 4 }) })"""


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("backend", BUILT_IN)
def test_the_mock_speaks_every_backend(benchlua, mock, tmp_path, backend, stream):
    url = mock(*FAST).url
    record = measure(
        benchlua, tmp_path, url, items=[ITEM], backend=backend, model="mock", stream=stream
    ).record
    assert record["ok"], record
    assert record["output_tokens"] == (0 if backend in NO_OUTPUT else 6)
    if stream and backend not in WHOLE_REPLIES:
        assert (len(record["itl_ms"]), record["token_source"]) == (5, "server")
    else:
        assert record["ttft_ms"] is None


@pytest.mark.parametrize("backend", sorted(set(BUILT_IN) - WHOLE_REPLIES))
def test_no_backend_takes_a_broken_stream_for_a_reply(benchlua, mock, tmp_path, backend):
    faults = {"error": "server", "truncate": "truncated", "malformed": "malformed", "429": "http"}
    items = [ITEM] + [{**ITEM, "headers": {"x-mock-fault": fault}} for fault in faults]
    run = measure(benchlua, tmp_path, mock(*FAST).url, items=items, backend=backend, model="mock")
    assert [record["error"]["kind"] for record in run.records[1:]] == list(faults.values())


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("backend", CHAT)
def test_reasoning_and_tool_calls(benchlua, mock, tmp_path, backend, stream):
    url = mock(*FAST, "--reasoning", 3, "--tool-rounds", 1).url
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}]
    item = {"prompt": "Look it up.", "max_tokens": 20, "tools": tools}
    reply = measure(benchlua, tmp_path, url, items=[item], backend=backend, stream=stream).reply
    assert len(reply["reasoning"].split()) == 3
    assert [call["name"] for call in reply["tool_calls"]] == ["look_up"]
    assert isinstance(json.loads(reply["tool_calls"][0]["arguments"]), dict)


@pytest.mark.parametrize("backend", ["vllm", "sglang", "sglang-native", "llamacpp"])
def test_a_cache_hit_is_counted_and_a_reset_ends_it(benchlua, mock, scenario, tmp_path, backend):
    path = scenario("""return bl.scenario({ load = { requests = 1 },
      dataset = function(ctx) return { prompt = ctx:text(100), max_tokens = 1 } end,
      session = function(ctx)
        ctx:send(ctx.item); ctx:send(ctx.item); ctx:reset_cache(); ctx:send(ctx.item)
      end })""")
    benchlua(
        "run", path, "--url", mock(*FAST, "--cache-blocks", 100).url, "--backend", backend, "--out", "out"
    )
    assert [(record["cached_tokens"] or 0) > 50 for record in read_records(tmp_path / "out")] == [
        False,
        True,
        False,
    ]


def test_a_backend_warns_once_of_what_it_cannot_do(benchlua, mock, scenario):
    result = benchlua("run", scenario(SIMPLEST % (mock(*FAST).url, "tgi")))
    assert result.err.count("cannot ignore the end of text") == 1


def test_new_writes_a_scenario_and_a_backend_that_run(benchlua, tmp_path):
    assert "benchlua run first.lua --mock" in benchlua("new", "first.lua").out
    benchlua("new", "--backend", "mine")
    benchlua("new", "--backend", "copy", "--from", "anthropic")
    for name in ("openai-chat", "mine", "copy"):
        flags = ["--mock", "--backend", name, "--rate", 100, "--requests", 3, "-p", "output=4", "--out", name]
        benchlua("run", "first.lua", *flags)
        assert read_summary(tmp_path / name)["tokens"]["output"] == 12


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["kept.lua"], "kept.lua exists"),
        (["--backend", "../up"], "only letters"),
        (["--backend", "x", "--from", "olama"], "did you mean `ollama`"),
        (["--from", "ollama"], "needs --backend"),
    ],
)
def test_new_refuses_and_writes_nothing(benchlua, tmp_path, arguments, words):
    (tmp_path / "kept.lua").write_text("mine")
    assert words in benchlua("new", *arguments, expect=2).err
    assert [(path.name, path.read_text()) for path in tmp_path.rglob("*.lua")] == [("kept.lua", "mine")]


def write_backend(path, route):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"""\ufeffreturn require("benchlua").backend({{ description = "to {route}", framing = "body",\r
      request = function() return {{ path = "{route}", json = {{}} }} end, decode = function() end }})""")


def test_a_backend_is_found_beside_the_scenario_then_on_the_path(benchlua, scenario, server, tmp_path):
    stub = server(lambda exchange: exchange.reply(200, {}))
    path = scenario(SIMPLEST % (stub.url, "tgi"), "suite/scenario.lua")
    env = {"BENCHLUA_PATH": f"{tmp_path}/missing:{tmp_path}/mine"}
    write_backend(tmp_path / "mine/tgi.lua", "/on-path")
    benchlua("run", path, env=env)
    assert stub.requests[-1].path == "/on-path"
    write_backend(tmp_path / "suite/backends/tgi.lua", "/beside")
    benchlua("run", path, env=env)
    assert stub.requests[-1].path == "/beside"
    benchlua("run", path, "--backend", "mine/tgi.lua")
    assert stub.requests[-1].path == "/on-path"

    (tmp_path / "mine/broken.lua").write_text("return {")
    listed = benchlua("list", "--scenario", path, env=env).out
    rows = [line for line in listed.splitlines() if line.split()[:1] == ["tgi"]]
    assert ["to /beside" in rows[0], "not used" in rows[1], "built in" in rows[2]] == [True] * 3
    assert re.search(r"broken .*BROKEN: .*broken.lua:1", listed)
    assert all(name in listed for name in [*BUILT_IN, "bl.datasets.random", "bl.arrivals.poisson"])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("return {}", "must end with `return bl.backend"),
        ("\nerror('no')", "mine.lua:2: no"),
        (
            "return require('benchlua').backend({\nframming = 'sse' })",
            "mine.lua:2: bl.backend: unknown field",
        ),
        (None, "no backend `mine`"),
    ],
)
def test_a_bad_backend_is_named_before_anything_is_sent(benchlua, scenario, server, tmp_path, source, words):
    stub = server()
    if source:
        (tmp_path / "backends").mkdir()
        (tmp_path / "backends/mine.lua").write_text(source)
    assert words in benchlua("run", scenario(SIMPLEST % (stub.url, "mine")), expect=2).err
    assert not stub.requests


def test_the_trace_shows_what_decode_made_of_each_frame(benchlua, server, tmp_path):
    trace = measure(benchlua, tmp_path, server().url, "--trace-http", load={"requests": 3}).err
    assert trace.count("> POST http://") == 1
    effects = re.findall(r"=> (.*)", trace)
    assert effects == [
        'text "a"',
        'text " b"',
        'text " c"',
        "finish stop",
        "input_tokens 5, output_tokens 3",
        "the end",
    ]


def guide_backend(name):
    guide = "".join(
        (ROOT / "docs" / page).read_text() for page in ("writing-a-backend.md", "guides/add-a-protocol.md")
    )
    return re.search(rf"```lua\n(-- backends/{name}.lua\n.*?)```", guide, re.DOTALL)[1]


def test_the_guides_backend_speaks_its_protocol(benchlua, server, tmp_path):
    def answer(exchange):
        exchange.begin("application/x-ndjson")
        exchange.write(
            '{"piece":"Hello"}\n{"piece":" there"}\n{"last":true,"why":"limit","n_in":3,"n_out":2}\n'
        )
        exchange.end()

    (tmp_path / "acme.lua").write_text(guide_backend("acme"))
    stub = server(answer)
    reply = measure(benchlua, tmp_path, stub.url, backend=tmp_path / "acme.lua").reply
    assert (reply["text"], reply["output_tokens"], reply["finish_reason"]) == ("Hello there", 2, "limit")
    assert stub.requests[-1].json == {"q": "Say something.", "limit": 16}


def test_the_guides_raw_backend_times_bytes(benchlua, server, tmp_path):
    def answer(exchange):
        sound = io.BytesIO()
        with wave.open(sound, "wb") as file:
            file.setparams((1, 2, 1000, 150, "NONE", ""))
            file.writeframes(b"\0\xff\n" * 100)
        exchange.begin("audio/wav")
        exchange.write(sound.getvalue())
        exchange.end()

    (tmp_path / "speech.lua").write_text(guide_backend("speech"))
    run = measure(benchlua, tmp_path, server(answer).url, backend=tmp_path / "speech.lua")
    assert (run.reply["ok"], run.record["quantities"]) == (True, {"audio_s": pytest.approx(0.15)})
    assert run.record["ttft_ms"] > 0
