-- `require("benchlua.vllm")`: the parts of a scenario that behave as vLLM's benchmarks do.
local files = require("benchlua.vllm.datasets.files")
local synthetic = require("benchlua.vllm.datasets.synthetic")

return {
  arrivals = require("benchlua.vllm.arrivals").new,
  backend = require("benchlua.vllm.backend").new,
  requests = require("benchlua.vllm.requests"),
  adapters = require("benchlua.vllm.adapters"),
  side_probes = require("benchlua.vllm.side_probes"),
  datasets = {
    random = synthetic.random,
    random_ids = synthetic.random_ids,
    random_rerank = synthetic.random_rerank,
    prefix_repetition = synthetic.prefix_repetition,
    random_mm = require("benchlua.vllm.datasets.random_mm"),
    sharegpt = files.sharegpt,
    custom = files.custom,
    custom_image = files.custom_image,
    custom_audio = files.custom_audio,
    spec_bench = files.spec_bench,
    speed_bench = files.speed_bench,
    burstgpt = require("benchlua.vllm.datasets.traces").burstgpt,
    timed_trace = require("benchlua.vllm.datasets.traces").timed_trace,
    sonnet = require("benchlua.vllm.datasets.sonnet"),
    hf = require("benchlua.vllm.datasets.hub"),
  },
}
