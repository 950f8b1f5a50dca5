-- Each command is the module benchlua.cli.NAME, except `mock`, which is C. Its `main` gets what its `parser`
-- read, or the bare words if it has none, with the whole command line as `command`.
---@type { name: string, summary: string }[]
return {
  { name = "run", summary = "measure a server, given its URL or a scenario" },
  { name = "replay", summary = "play recorded agent sessions, or a gateway's log" },
  { name = "explain", summary = "say why a stored run was slow" },
  { name = "show", summary = "print the prompts and replies that a run kept" },
  { name = "verify", summary = "check that answers stay right under load" },
  { name = "sweep", summary = "run a scenario over lists of values" },
  { name = "search", summary = "find the highest value that meets the thresholds" },
  { name = "plan", summary = "find the best server setting, and the replicas for a demand" },
  { name = "ab", summary = "tell whether two servers differ, from paired runs" },
  { name = "compare", summary = "tell whether stored results differ, and put them on one page" },
  { name = "trend", summary = "draw nightly results over time, and find where they shifted" },
  { name = "report", summary = "rebuild, merge and export stored results" },
  { name = "bench", summary = "stand in for `vllm bench serve`, `latency`, `throughput` and `sweep`" },
  { name = "mock", summary = "serve a simulated LLM, with no GPU" },
  { name = "calibrate", summary = "find how much load this machine can generate truthfully" },
  { name = "list", summary = "show the backends, datasets, arrival patterns and presets" },
  { name = "new", summary = "write a scenario or a backend to start from" },
  { name = "completion", summary = "print shell completions" },
}
