-- The flags that `serve`, `latency` and `throughput` have in common.
local M = {}

-- stylua: ignore
---@type VllmFlagGroup
M.connection = {
  title = "Server",
  { "host", "text", "The server's host.", default = "127.0.0.1" },
  { "port", "integer", "The server's port.", default = "8000", min = 1, max = 65535 },
  { "base-url", "text", "The server's URL, in place of --host and --port." },
  { "endpoint", "text", "The request's path. Default: the usual one of the backend." },
  { "header", "pair", "Headers for every request, as KEY=VALUE. The key comes from $OPENAI_API_KEY.",
    many = "*", secret = true },
  { "insecure", "switch", "Do not verify the server's TLS certificate." },
  { "ready-check-timeout-sec", "integer", "Seconds to wait for a server that is starting.",
    default = "0", min = 0 },
}

-- stylua: ignore
---@type VllmFlagGroup
M.model = {
  title = "Model and tokenizer",
  { "model", "text", "The model. Default: the first that the server lists." },
  { "served-model-name", "text", "The name sent in requests. Default: --model." },
  { "tokenizer", "text", "A hub name, a folder or a tokenizer.json. Default: the model's." },
  { "skip-tokenizer-init", "toggle", "Load no tokenizer." },
  { "tokenizer-mode", "text", "Does nothing: there is one tokenizer, which reads tokenizer.json." },
  { "trust-remote-code", "toggle", "Does nothing: no code from a model or dataset is ever run." },
  { "seed", "integer", "Fixes lengths, order and arrivals. When given, it fixes synthetic text too.",
    default = "0", min = 0, max = 2 ^ 32 - 1 },
}

-- stylua: ignore
---@type VllmFlagGroup
M.own = {
  title = "Beyond vLLM's help",
  exact = true,
  { "config", "text", "Read flags from a YAML file of `name: value` lines. The command line wins." },
  { "emit-scenario", "switch", "Print these flags as a Lua scenario for `benchlua run`, and send nothing." },
  { "dry-run", "switch", "Print a JSON line for each request, and send nothing." },
  { "out", "text", "Also keep a benchlua run folder, with report.html, in this folder." },
  { "salt", "text", "Fixes synthetic text and images. Default: from --seed if that is given, else fresh." },
  { "trace-http", "switch", "Show the probe's request, and what was made of each part of its reply." },
  { "mock", "switch", "Measure the built-in simulated server." },
  { "mock-option", "pair", "Flags of the simulated server, as NAME=VALUE.", many = "+" },
}

return M
