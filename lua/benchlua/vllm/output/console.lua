-- The table of `vllm bench serve`, label for label, drawn from the result's keys.
local python = require("benchlua.vllm.output.python")
local results = require("benchlua.vllm.output.result")
local text = require("benchlua.util.text")

local M = {}

local WIDTH = 50
local COUNT, DECIMAL = "%-40s %-10d", "%-40s %-10.2f"

-- Rows are { label, key, format }, and appear when the result has the key. `tokens`: only with a tokenizer.
local TOTALS = {
  { "Benchmark duration (s):", "duration", DECIMAL },
  { "Total input tokens:", "total_input_tokens", COUNT },
  { "Total generated tokens:", "total_output_tokens", COUNT, tokens = true },
  { "Request throughput (req/s):", "request_throughput", DECIMAL },
  { "Input throughput (inputs/s):", "input_sequence_throughput", DECIMAL },
  { "Request goodput (req/s):", "request_goodput", DECIMAL },
  { "Output token throughput (tok/s):", "output_throughput", DECIMAL, tokens = true },
  { "Peak output token throughput (tok/s):", "max_output_tokens_per_s", DECIMAL, tokens = true },
  { "Peak concurrent requests:", "max_concurrent_requests", DECIMAL },
  { "RTFx (Inverse Real-Time Factor):", "rtfx", DECIMAL, unless_zero = true },
  { "Total token throughput (tok/s):", "total_token_throughput", DECIMAL, tokens = true },
}

local PROBES = {
  title = "Probe Requests",
  { "Probe requests completed:", "probe_completed", COUNT },
  { "Probe requests failed:", "probe_failed", COUNT },
  { "Median probe E2EL (ms):", "probe_median_e2el_ms", DECIMAL },
  { "P99 probe E2EL (ms):", "probe_p99_e2el_ms", DECIMAL },
  { "Max probe E2EL (ms):", "probe_max_e2el_ms", DECIMAL },
}

local DIFFUSION = {
  title = "Diffusion Decoding",
  { "Committed throughput (tok/s):", "diffusion_committed_throughput", DECIMAL },
  { "Denoising steps per canvas:", "diffusion_steps_per_canvas", DECIMAL },
  { "Committed per denoising step:", "diffusion_committed_per_step", DECIMAL },
  { "Committed tokens:", "diffusion_committed_tokens", COUNT },
  { "Denoising steps:", "diffusion_denoising_steps", COUNT },
  { "Canvas positions evaluated:", "diffusion_canvas_positions", COUNT },
}

local SPECULATIVE = {
  title = "Speculative Decoding",
  { "Acceptance rate (%):", "spec_decode_acceptance_rate", DECIMAL },
  { "Acceptance length:", "spec_decode_acceptance_length", DECIMAL },
  { "Drafts:", "spec_decode_num_drafts", COUNT },
  { "Draft tokens:", "spec_decode_draft_tokens", COUNT },
  { "Accepted tokens:", "spec_decode_accepted_tokens", COUNT },
  { "Verified tokens:", "spec_decode_verified_tokens", COUNT },
}

---@param title string
---@param fill string
---@return string
local function centred(title, fill)
  local left = math.floor((WIDTH - #title) / 2)
  return fill:rep(left) .. title .. fill:rep(WIDTH - #title - left)
end

---@param block table one of results.BLOCKS
---@param percentiles number[]
---@return table
local function block_rows(block, percentiles)
  local rows = { title = block.title }
  local function add(word)
    local key = ("%s_%s_ms"):format(word:lower(), block.name)
    rows[#rows + 1] = { ("%s %s (ms):"):format(word, block.label), key, DECIMAL }
  end
  add("Mean")
  add("Median")
  for _, percentile in ipairs(percentiles) do
    add("P" .. results.percentile_word(percentile))
  end
  return rows
end

---@param result VllmObject
---@param args VllmArgs
---@param failed integer a pooling result has no key for it
---@return string
function M.table(result, args, failed)
  local lines = { centred(" Serving Benchmark Result ", "=") }
  local function add(format, label, value)
    lines[#lines + 1] = value and format:format(label, value) or nil
  end
  local function section(rows)
    if not result:get(rows[1][2]) then return false end
    lines[#lines + 1] = rows.title and centred(rows.title, "-") or nil
    for _, row in ipairs(rows) do
      local value = result:get(row[2])
      local hidden = row.tokens and args.skip_tokenizer_init or row.unless_zero and value == 0
      add(row[3], row[1], not hidden and value)
    end
    return true
  end
  add(COUNT, "Successful requests:", result:get("completed"))
  add(COUNT, "Failed requests:", failed)
  add(COUNT, "Maximum request concurrency:", args.max_concurrency)
  add(DECIMAL, "Request rate configured (RPS):", args.request_rate < math.huge and args.request_rate)
  section(TOTALS)
  section(PROBES)
  for _, block in ipairs(results.BLOCKS) do
    section(block_rows(block, args.metric_percentiles))
  end
  if not section(DIFFUSION) and section(SPECULATIVE) then
    for i, rate in ipairs(result:get("spec_decode_per_position_acceptance_rates")) do
      lines[#lines + 1] = i == 1 and "Per-position acceptance (%):" or nil
      add(DECIMAL, ("  Position %d:"):format(i - 1), rate * 100)
    end
  end
  lines[#lines + 1] = ("="):rep(WIDTH)
  return table.concat(lines, "\n") .. "\n"
end

---The lines up to the start of the run. They come together, once the steps that they name have succeeded.
---@param args VllmArgs
---@param run VllmRun
---@return string
function M.opening(args, run)
  local lines = {}
  if not args.model then
    local name = run.target.model or run.model_id
    lines[1] = text.printable(("First model name: %s, first model id: %s"):format(name, run.model_id))
  end
  lines[#lines + 1] = "Starting initial single prompt test run...\nInitial test run completed."
  if args.num_warmups > 0 then
    lines[#lines + 1] = ("Warming up with %d requests...\nWarmup run completed."):format(args.num_warmups)
  end
  lines[#lines + 1] = "Starting main benchmark run..." .. (args.profile and "\nStarting profiler..." or "")
  return table.concat(lines, "\n") .. "\n"
end

---@param args VllmArgs
---@return string
function M.traffic(args)
  local ramp, lines = args.ramp, {}
  if args.self_timed then
    lines[1] = "Self timing is set, using the timestamps from the trace file."
  else
    local rising = "Traffic ramp-up strategy: %s.\n"
      .. "Will increase RPS from %d to %d RPS over the duration of the benchmark."
    local distribution = args.burstiness == 1 and "Poisson process" or "Gamma distribution"
    lines[1] = ramp and rising:format(ramp.strategy, ramp.from, ramp.to)
      or "Traffic request rate: " .. python.repr(args.request_rate)
    lines[2] = ("Burstiness factor: %s (%s)"):format(python.repr(args.burstiness), distribution)
    lines[3] = "Maximum request concurrency: " .. (args.max_concurrency or "None")
  end
  if args.probe_request_rate > 0 then
    lines[#lines + 1] = ("Probe request rate: %s req/s"):format(python.repr(args.probe_request_rate))
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param failed { message: string }[]
---@return string
function M.failures(failed)
  local lines = { failed[1] and "Failed requests during benchmark run detected (capping to 10):\n" }
  for i, failure in ipairs(failed) do
    lines[i + 1] = ("Error %d: %s\n"):format(i - 1, text.printable(failure.message))
  end
  return table.concat(lines)
end

return M
