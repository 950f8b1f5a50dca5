"""llama.cpp's server with a small real model: counts and times against its own, in each protocol."""

import json
import statistics

import pytest
from exchanges import measure
from harness import ROOT, read_lines, read_records, read_summary

# Keeps the server's own times, which come with a reply's last frame.
TIMED = """
local chat = require("benchlua.backends.openai-chat")
local log = assert(io.open("timings.jsonl", "w"))
return bl.scenario({
  target = { backend = bl.backend({ request = chat.request, models = chat.models, decode = function(event, out)
    out.state.timings = event.timings or out.state.timings
    chat.decode(event, out)
  end }) },
  dataset = bl.datasets.file({ path = "%s", output_tokens = 16, ignore_eos = true }),
  load = { concurrency = 1, requests = %d },
  session = function(ctx)
    log:write(bl.json.encode(ctx:send(ctx.item).state.timings), "\\n")
    log:flush()
  end,
})"""

FITS = "max_input_tokens = 100, output_tokens = 2"
DATASETS = {
    "random": (None, "random({ input_tokens = { 60, 120 }, output_tokens = 2, prefix_tokens = 10 })"),
    "prefix": (None, "prefix({ input_tokens = 100, output_tokens = 2, groups = 2 })"),
    "sonnet": (None, "sonnet({ input_tokens = { 80, 120 }, output_tokens = 2 })"),
    "sharegpt": ("sharegpt.json", f"sharegpt({{ path = PATH, {FITS} }})"),
    "alpaca": ("alpaca.json", f"file({{ path = PATH, {FITS} }})"),
    "gsm8k": ("gsm8k.jsonl", f"file({{ path = PATH, {FITS} }})"),
    "spec-bench": ("spec-bench.jsonl", f"file({{ path = PATH, shuffle = true, {FITS} }})"),
    "azure-conv": ("azure-conv.csv", "trace({ path = PATH, max_input_tokens = 120 })"),
    "azure-code": ("azure-code.csv", "trace({ path = PATH, max_input_tokens = 120 })"),
    "burstgpt": ("burstgpt.csv", "trace({ path = PATH, max_input_tokens = 120 })"),
    "mooncake": ("mooncake.jsonl", "trace({ path = PATH, max_input_tokens = 900 })"),
}
WORDS = "one two three four five six seven eight nine ten"


@pytest.fixture
def llama(llama_server, tmp_path_factory):
    return llama_server(
        "--parallel", 4, "--ctx-size", 8192, "--slot-save-path", tmp_path_factory.getbasetemp()
    )


@pytest.mark.parametrize("source", ["own", "mt-bench"])
def test_counts_and_times_agree_with_the_servers(benchlua, llama, scenario, shared, tmp_path, source):
    own = source == "own"
    prompts, count = (ROOT / "datasets/prompts.jsonl", 7) if own else (shared("data/mt-bench.jsonl"), 10)
    path = scenario(TIMED % (prompts, count))
    benchlua("run", path, "--url", llama.url, "--tokenizer", llama.tokenizer, "--out", "out", timeout=600)
    records, timings = read_records(tmp_path / "out"), read_lines(tmp_path / "timings.jsonl")
    pairs = list(zip(records, timings, strict=True))
    assert len(pairs) == count
    for record, told in pairs:
        assert record["input_tokens"] == record["asked_input_tokens"] == told["prompt_n"] + told["cache_n"]
        assert (record["output_tokens"], told["predicted_n"]) == (16, 16)
        assert record["cached_tokens"] == told["cache_n"]
        assert record["ttft_ms"] >= told["prompt_ms"]
    # The server's clock leaves out its HTTP, template and tokenizer, so ours reads a little more.
    first = statistics.median(record["ttft_ms"] / told["prompt_ms"] for record, told in pairs)
    rest = statistics.median((r["e2el_ms"] - r["ttft_ms"]) / told["predicted_ms"] for r, told in pairs)
    print(f"ours over the server's: first token {first:.4f}, the rest {rest:.4f}")
    assert first < 1.3
    assert rest == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("name", DATASETS)
def test_asked_lengths_are_the_servers_prompt_tokens(benchlua, llama, scenario, shared, tmp_path, name):
    file, dataset = DATASETS[name]
    dataset = dataset.replace("PATH", json.dumps(str(shared(f"data/{file}")))) if file else dataset
    count = 1 if name == "mooncake" else 3  # its shortest rows have about 900 tokens
    path = scenario(
        f"return bl.scenario({{ dataset = bl.datasets.{dataset}, load = {{ concurrency = 2, requests = {count} }},"
        " target = { extra = { max_tokens = 2 } } })"
    )
    benchlua("run", path, "--url", llama.url, "--tokenizer", llama.tokenizer, "--out", "out", timeout=600)
    records = read_records(tmp_path / "out")
    assert [record["token_source"] for record in records] == ["server"] * count
    assert [r["input_tokens"] for r in records] == [r["asked_input_tokens"] for r in records]


@pytest.mark.parametrize(
    ("backend", "options"),
    [("openai-chat", ""), ("openai", ""), ("llamacpp", ""), ("llamacpp", ", token_ids = true")],
)
def test_the_servers_tokenize_route_gives_exact_lengths(
    benchlua, llama, scenario, tmp_path, backend, options
):
    path = scenario(
        "return bl.scenario({ load = { requests = 3 },"
        f" dataset = bl.datasets.random({{ input_tokens = 100, output_tokens = 5{options} }}) }})"
    )
    result = benchlua("run", path, "--url", llama.url, "--backend", backend, "--out", "out")
    assert "tokenizer: the server's tokenize route" in result.err
    assert [(r["input_tokens"], r["output_tokens"]) for r in read_records(tmp_path / "out")] == [(100, 5)] * 3


@pytest.mark.parametrize("backend", ["openai-chat", "openai", "llamacpp", "openai-responses", "anthropic"])
def test_a_stream_and_a_whole_reply_say_the_same(benchlua, llama, tmp_path, backend):
    item = {"prompt": f"Go on counting: {WORDS}", "max_tokens": 8, "temperature": 0}
    streamed, whole = (
        measure(benchlua, tmp_path, llama.url, items=[item], backend=backend, stream=stream)
        for stream in (True, False)
    )
    for field in ("text", "input_tokens", "output_tokens", "finish_reason"):
        assert streamed.reply[field] == whole.reply[field]
    assert streamed.reply["text"]
    assert (streamed.record["token_source"], streamed.record["output_tokens"]) == ("server", 8)
    assert (len(streamed.record["itl_ms"]), whole.record["ttft_ms"]) == (7, None)


def test_cache_hits_are_counted_and_a_reset_ends_them(benchlua, llama, scenario, tmp_path):
    path = scenario("""return bl.scenario({ load = { requests = 1 }, target = { extra = { id_slot = 0 } },
      dataset = function(ctx) return { prompt = ctx:text(100), max_tokens = 1 } end,
      session = function(ctx) ctx:send(ctx.item); ctx:send(ctx.item); ctx:reset_cache(); ctx:send(ctx.item) end })""")
    benchlua("run", path, "--url", llama.url, "--backend", "llamacpp", "--out", "out")
    assert [record["cached_tokens"] > 90 for record in read_records(tmp_path / "out")] == [False, True, False]


def test_a_prompt_beyond_the_context_fails_in_the_servers_words(benchlua, llama, tmp_path):
    items = [{"prompt": "Hello", "max_tokens": 1}, {"prompt": "word " * 9000, "max_tokens": 1}]
    error = measure(benchlua, tmp_path, llama.url, items=items).records[1]["error"]
    assert error["kind"] == "http" and "context size" in error["message"]


def test_embeddings(benchlua, llama_server, scenario, tmp_path):
    server = llama_server("--embeddings", "--pooling", "mean", "--ctx-size", 1024)
    path = scenario("""return bl.scenario({ load = { requests = 3 }, dataset = bl.datasets.random({ input_tokens = 50 }),
      check = function(reply) return #reply.state.embeddings[1].embedding > 1000 end })""")
    benchlua("run", path, "--url", server.url, "--backend", "openai-embeddings", "--out", "out")
    summary = read_summary(tmp_path / "out")
    assert (summary["requests"]["ok"], summary["tokens"]["input"], summary["tokens"]["output"]) == (3, 150, 0)
    assert summary["metrics"]["ttft_ms"] is None


def test_its_metrics_are_in_the_report(benchlua, browser, llama, scenario, tmp_path):
    path = scenario("""return bl.scenario({ load = { concurrency = 6, requests = 8 }, scrape = { every = "100ms" },
      dataset = bl.datasets.random({ input_tokens = 40, output_tokens = 8 }) })""")
    assert "running" in benchlua("run", path, "--url", llama.url, "--out", "out").out
    scraped = read_summary(tmp_path / "out")["server"]
    assert (scraped["running_requests"]["max"], scraped["queue_length"]["max"]) == (4, 2)
    browser.open(tmp_path / "out/report.html")
    assert "Queue length" in browser.evaluate("document.querySelector('#server').innerText")
