"""llama-server stalls its streams while it reads a long prompt, and the records alone show that."""

from harness import read_summary

# On a CPU a second stream also slows each step, by as much as six prompt tokens do. So the chat is kept short.
SCENARIO = """local bl = require("benchlua")
return bl.scenario({
  workloads = {
    chat = {
      dataset = bl.datasets.random({ input_tokens = 16, output_tokens = 48 }),
      load = { concurrency = 2, requests = 4 },
    },
    documents = {
      dataset = bl.datasets.random({ input_tokens = { min = 380, max = 460 }, output_tokens = 2 }),
      load = { concurrency = 1, requests = 3 },
      session = function(ctx)
        ctx:sleep(0.3)
        ctx:send(ctx.item)
      end,
    },
  },
})"""


def test_chat_beside_long_prompts(benchlua, llama_server, tmp_path):
    llama = llama_server("--ctx-size", 2048, "--parallel", 4)
    (tmp_path / "mixed.lua").write_text(SCENARIO)
    flags = ["--url", llama.url, "--tokenizer", llama.tokenizer, "--out", tmp_path / "run"]
    benchlua("run", tmp_path / "mixed.lua", *flags)
    summary = read_summary(tmp_path / "run")
    print(summary["why"], summary["engine"])
    first = summary["why"][0]
    assert first["cause"] == "interference"
    assert first["figure"].startswith("itl{workload=chat}")
    assert "llama-server: --batch-size" in first["advice"]
    assert summary["engine"]["max_running"] <= 3
