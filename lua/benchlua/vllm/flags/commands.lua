-- The flags of each `bench` command, in the groups that its help shows.
local backend = require("benchlua.vllm.backend")
local dataset_groups = require("benchlua.vllm.flags.datasets")
local lists = require("benchlua.util.lists")
local shared = require("benchlua.vllm.flags.shared")

-- stylua: ignore
---@type VllmFlagGroup[]
local SERVE = {
  {
    title = "Requests",
    { "backend", "text", "The protocol.", default = "openai", choices = backend.NAMES },
    { "ignore-eos", "switch", "Generate the whole output length. On for random prompts and traces." },
    { "logprobs", "integer", "Ask for this many log-probabilities with each token.", min = 0 },
    { "use-beam-search", "switch", "Ask for beam search." },
    { "extra-body", "json", "More fields for every body, as JSON. They win over other flags." },
    { "lora-modules", "text", "LoRA adapters on the server; each request names one.", many = "+" },
    { "lora-assignment", "text", "How requests choose their adapter.", default = "random",
      choices = { "random", "round-robin" } },
    { "request-id-prefix", "text", "x-request-id is this and the index. Default: bench-<8 hex digits>-" },
  },
  {
    title = "Sampling (sent only if given)",
    { "temperature", "number", "The sampling temperature.", min = 0, max = 1e9 },
    { "top-p", "number", "Nucleus sampling.", min = 0, max = 1 },
    { "top-k", "integer", "Sample among this many tokens.", min = -1 },
    { "min-p", "number", "The least probability, relative to the best token's.", min = 0, max = 1 },
    { "frequency-penalty", "number", "The penalty by a token's count.", min = -1e9, max = 1e9 },
    { "presence-penalty", "number", "The penalty for a token already seen.", min = -1e9, max = 1e9 },
    { "repetition-penalty", "number", "The factor for a token already seen.", min = 0, max = 1e9 },
  },
  {
    title = "Load",
    { "request-rate", "number", "Requests a second; inf sends all at once.", default = "inf", above = 0 },
    { "burstiness", "number", "The shape of the gaps: 1 is Poisson, less is burstier, inf is even.",
      default = "1.0", above = 0 },
    { "max-concurrency", "integer", "The most requests in flight; others wait in the client.", min = 1 },
    { "ramp-up-strategy", "text", "Raise the rate from the first request to the last.",
      choices = { "linear", "exponential" } },
    { "ramp-up-start-rps", "integer", "The rate at the first request.", min = 0 },
    { "ramp-up-end-rps", "integer", "The rate at the last request.", min = 1 },
    { "self-timed", "toggle", "timed_trace: send at the trace's own times. On by default there." },
    { "num-warmups", "integer", "Unmeasured requests before the run.", default = "0", min = 0 },
    { "probe-request-rate", "number", "Also send one-token requests, outside the cap, at up to this rate.",
      default = "0.0", min = 0, max = 1e6 },
    { "profile", "switch", "Run the server's profiler during the run." },
  },
  {
    title = "Results",
    { "percentile-metrics", "names", "The blocks to show, among ttft, tpot, itl, e2el, client_queue_time " ..
      "and e2el_including_client_queue. Default: ttft,tpot,itl; e2el for pooling." },
    { "metric-percentiles", "numbers", "The percentiles in each block.", default = "99" },
    { "goodput", "objective", "Limits for a good request, as ttft:MS tpot:MS e2el:MS.", many = "+" },
    { "save-result", "switch", "Write the result as JSON." },
    { "save-detailed", "switch", "Put each request's figures, text and error in it." },
    { "append-result", "switch", "Add the result to the file as a new line." },
    { "result-dir", "text", "The folder of the file." },
    { "result-filename", "text", "Its name. Default: LABEL-RATEqps-MODEL-DATE.json" },
    { "label", "text", "The start of that name. Default: the backend." },
    { "metadata", "pair", "More keys for the result, as KEY=VALUE.", many = "*" },
    { "plot-timeline", "switch", "Draw every request in NAME.timeline.html." },
    { "timeline-itl-thresholds", "numbers", "Two limits in ms that colour its gaps.", default = "25,50" },
    { "plot-dataset-stats", "switch", "Draw the prompt and output lengths in NAME.dataset_stats.png." },
    { "disable-tqdm", "switch", "Show no progress." },
  },
  {
    title = "Requests in older vLLM and its forks",
    exact = true,
    { "endpoint-type", "text", "Now --backend.", choices = backend.NAMES, sets = "backend" },
    { "warmup-requests", "integer", "SGLang's name for --num-warmups.", min = 0, sets = "num-warmups" },
    { "best-of", "integer", "Generate this many sequences and return the best.", min = 1 },
  },
}

-- stylua: ignore
---@type VllmFlagGroup
local OFFLINE = {
  title = "Generation and results",
  { "n", "integer", "Sequences to generate for each prompt.", default = "1", min = 1 },
  { "disable-detokenize", "switch", "Send `detokenize: false`, for servers that can skip making text." },
  { "profile", "switch", "Run the server's profiler." },
  { "output-json", "text", "Write the result to this file." },
}

-- stylua: ignore
---@type VllmFlagGroup
local LATENCY = {
  title = "Batch",
  { "input-len", "integer", "Tokens in a prompt.", default = "32", min = 1 },
  { "output-len", "integer", "Tokens in a reply.", default = "128", min = 1 },
  { "batch-size", "integer", "Prompts sent together.", default = "8", min = 1 },
  { "num-iters-warmup", "integer", "Unmeasured batches.", default = "10", min = 0 },
  { "num-iters", "integer", "Measured batches.", default = "30", min = 1 },
  { "use-beam-search", "switch", "Ask for beam search, --n beams wide." },
}

-- stylua: ignore
---@type VllmFlagGroup
local THROUGHPUT = {
  title = "Requests",
  { "backend", "text", "vllm-chat uses the chat route; the others use completions.", default = "vllm",
    choices = { "vllm", "vllm-chat", "hf", "mii" } },
  { "prefix-len", "integer", "As --random-prefix-len, which wins over it.", min = 0 },
  { "num-warmups", "integer", "Unmeasured requests before the run.", default = "0", min = 0 },
  { "async-engine", "switch", "Take the replies as streams." },
  { "hf-max-batch-size", "integer", "With --backend hf: the most requests in flight.", min = 1 },
  { "lora-path", "text", "A LoRA adapter that the server serves, or a path that it can load." },
  { "max-loras", "integer", "Load the adapter under this many names.", default = "1", min = 1 },
  { "lora-assignment", "text", "How requests choose among those.", default = "random",
    choices = { "random", "round-robin" } },
}

---@param ... VllmFlagGroup[]
---@return VllmFlagGroup[]
local function groups(...)
  return lists.append(lists.append({ shared.connection, shared.model }, ...), { shared.own })
end

---@type VllmCommand[]
return {
  {
    name = "serve",
    summary = "Measure a server under load, as `vllm bench serve` does.",
    groups = groups(SERVE, dataset_groups),
  },
  {
    name = "latency",
    summary = "Time one batch at a time over HTTP, as `vllm bench latency` does in process.",
    groups = groups({ LATENCY, OFFLINE }),
    engine = true,
  },
  {
    name = "throughput",
    summary = "Send all prompts at once over HTTP, as `vllm bench throughput` does in process.",
    groups = groups({ THROUGHPUT, OFFLINE }, dataset_groups),
    engine = true,
  },
}
