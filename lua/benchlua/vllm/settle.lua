-- Checks the flags against each other, and fills in what follows from them, before anything is sent.
local backend = require("benchlua.vllm.backend")
local errors = require("benchlua.util.errors")
local files = require("benchlua.vllm.output.files")
local hub_catalog = require("benchlua.vllm.datasets.hub_catalog")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local results = require("benchlua.vllm.output.result")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local M = {}

local SAMPLING = {
  "temperature",
  "top_p",
  "top_k",
  "min_p",
  "frequency_penalty",
  "presence_penalty",
  "repetition_penalty",
  "best_of",
  "use_beam_search",
}
local INPUT_LENGTHS = { "random_input_len", "sonnet_input_len" }
local OUTPUT_LENGTHS = {
  "random_output_len",
  "sharegpt_output_len",
  "custom_output_len",
  "hf_output_len",
  "spec_bench_output_len",
  "prefix_repetition_output_len",
  "sonnet_output_len",
}

---@param args VllmArgs
local function settle_shared(args)
  for _, field in ipairs({ "tokenizer_mode", "trust_remote_code" }) do
    if args[field] then
      log.note(
        "%s does nothing: the tokenizer is read from tokenizer.json, and no remote code runs",
        text.flag(field)
      )
    end
  end
  if args.mock_option and not args.mock then errors.usage("--mock-option needs --mock") end
  if args.emit_scenario and args.dry_run then errors.usage("give --emit-scenario or --dry-run, not both") end
  if args.mock and (args.base_url or args.given.host or args.given.port) then
    log.note("--mock is measured in place of the server that is named")
  end
  local host = args.host:find(":") and not args.host:find("^%[") and ("[%s]"):format(args.host) or args.host
  args.url = args.base_url or ("http://%s:%d"):format(host, args.port)
  args.salt = args.salt or args.given.seed and ("seed-%d"):format(args.seed) or nil
  args.headers = (args.header or {})[1] and {}
  for _, pair in ipairs(args.header or {}) do
    args.headers[pair.key] = pair.value
  end
end

---@param args VllmArgs
---@param specific_wins boolean over --input-len and --output-len, as in `throughput`
local function settle_dataset(args, specific_wins)
  if args.dataset then
    args.dataset_name, args.dataset_path = "sharegpt", args.dataset
  end
  if args.dataset_name == "custom_mm" then args.dataset_name = "custom_image" end
  if args.output_len and args.output_len < 1 and not args.dataset_name:find("^custom") then
    errors.usage("--output-len must be at least 1, not %d", args.output_len)
  end
  local general =
    { input_len = INPUT_LENGTHS, output_len = OUTPUT_LENGTHS, prefix_len = { "random_prefix_len" } }
  for name, fields in pairs(general) do
    for _, field in ipairs(args[name] and fields or {}) do
      if not (specific_wins and args.given[field]) then args[field] = args[name] end
    end
  end
end

---@param args VllmArgs
local function settle_arrivals(args)
  local traced = args.dataset_name == "timed_trace"
  if args.self_timed ~= nil and not traced then
    errors.usage("--self-timed and --no-self-timed are only for --dataset-name timed_trace")
  end
  args.self_timed = traced and args.self_timed ~= false
  local strategy, from, to = args.ramp_up_strategy, args.ramp_up_start_rps, args.ramp_up_end_rps
  if not strategy then
    if from or to then log.warn("the ramp's rates are not used without --ramp-up-strategy") end
  elseif args.request_rate < math.huge then
    errors.usage("a ramp sets the rate; remove --request-rate or --ramp-up-strategy")
  elseif not (from and to) or from > to then
    errors.usage("a ramp needs --ramp-up-start-rps, and a --ramp-up-end-rps that is not below it")
  elseif strategy == "exponential" and from == 0 then
    errors.usage("an exponential ramp cannot rise from 0; set --ramp-up-start-rps to 1 or more")
  end
  if args.self_timed and (strategy or args.request_rate < math.huge) then
    log.warn("the trace's own times are used, not the rate; add --no-self-timed to use the rate")
  elseif strategy then
    args.ramp = { strategy = strategy, from = from, to = to }
  end
  args.scheduled = args.self_timed or args.ramp ~= nil or args.request_rate < math.huge
end

---@param args VllmArgs
---@param protocol VllmProtocol
local function settle_body(args, protocol)
  args.body = {}
  for _, field in ipairs(SAMPLING) do
    if args[field] and protocol.body then
      log.warn("%s is not sent: --backend %s generates nothing", text.flag(field), args.backend)
    elseif args[field] and not protocol.samples then
      errors.usage(
        "%s is for OpenAI-compatible backends; give %s its own field in --extra-body",
        text.flag(field),
        args.backend
      )
    else
      args.body[field] = args[field]
    end
  end
  args.body = tables.union(args.body, args.extra_body or {})
  if args.logprobs and not protocol.logprobs then
    log.warn("--logprobs is for completions, and is not sent to %s; use --extra-body", args.backend)
    args.logprobs = nil
  end
  local made_up = lists.contains({ "random", "random-mm", "timed_trace" }, args.dataset_name)
  args.ignore_eos = args.ignore_eos or made_up and protocol.samples or nil
end

---@param args VllmArgs
---@param protocol VllmProtocol
local function settle_results(args, protocol)
  local known, asked = lists.pluck(results.BLOCKS, "name"), args.percentile_metrics or {}
  args.blocks = asked[1] and asked or protocol.body and { "e2el" } or { "ttft", "tpot", "itl" }
  for _, name in ipairs(args.blocks) do
    if not lists.contains(known, name) then
      errors.usage("--percentile-metrics has no `%s`; %s", name, text.suggest(name, known))
    end
  end
  for _, percent in ipairs(args.metric_percentiles) do
    if percent < 0 or percent > 100 then
      errors.usage("--metric-percentiles lie from 0 to 100, not %g", percent)
    end
  end
  for _, objective in ipairs(args.goodput or {}) do
    args.limits_ms = args.limits_ms or {}
    args.limits_ms[objective.metric] = objective.ms
  end
  for _, pair in ipairs(args.metadata or {}) do
    if files.is_reserved(pair.key) then
      errors.usage("--metadata cannot set `%s`, a key of the result itself; choose another name", pair.key)
    end
  end
  local limits = args.timeline_itl_thresholds
  if #limits ~= 2 or limits[1] > limits[2] then
    errors.usage("--timeline-itl-thresholds takes two limits in ms, the lower first, as in 25,50")
  end
end

---@param args VllmArgs changed in place
function M.serve(args)
  local protocol = backend.PROTOCOLS[args.backend]
  settle_shared(args)
  settle_dataset(args, false)
  settle_arrivals(args)
  settle_body(args, protocol)
  settle_results(args, protocol)
end

---What `latency` and `throughput` send: the sampling that vLLM gives its engine.
---@param args VllmArgs
local function settle_offline(args)
  settle_shared(args)
  args.ignore_eos, args.request_rate, args.unstreamed = true, math.huge, not args.async_engine
  args.body = { n = args.n, temperature = 1, top_p = 1, use_beam_search = args.use_beam_search }
  if args.disable_detokenize then
    log.warn(
      "--disable-detokenize is sent as `detokenize: false`; vLLM's own server ignores it, and makes text"
    )
    args.body.detokenize = false
  end
end

---@param args VllmArgs changed in place
function M.latency(args)
  settle_offline(args)
  args.backend, args.num_warmups = "openai", args.num_iters_warmup
  if args.profile then args.num_iters = 1 end
end

---@param args VllmArgs changed in place
function M.throughput(args)
  settle_offline(args)
  if args.dataset_path and not args.given.dataset_name then args.dataset_name = "sharegpt" end
  settle_dataset(args, true)
  local name = args.dataset_name
  if
    name == "random-rerank" or not (args.dataset_path or name:find("^random") or name == "prefix_repetition")
  then
    log.warn(
      "as in vLLM, random prompts stand in for %s, which has no --dataset-path or generates nothing",
      name
    )
    args.dataset_name, args.dataset_path, args.random_batch_size = "random", nil, 1
  end
  if (args.backend == "hf") ~= (args.hf_max_batch_size ~= nil) then
    errors.usage("--backend hf and --hf-max-batch-size go together")
  end
  local entry = name == "hf" and args.dataset_path and hub_catalog.find(args.hf_name or args.dataset_path)
    or {}
  local has_media = name == "random-mm" or name == "custom_image" or name == "custom_audio" or entry.needs
  local chat = args.backend == "vllm-chat" or args.enable_multimodal_chat or has_media
  args.backend = entry.backend or chat and "openai-chat" or "openai"
  args.enable_multimodal_chat, args.max_concurrency = args.backend == "openai-chat", args.hf_max_batch_size
end

return M
