-- Writes vLLM's result files: their names, their first keys, and the copy for PyTorch's dashboard.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local lists = require("benchlua.util.lists")
local paths = require("benchlua.util.paths")
local python = require("benchlua.vllm.output.python")
local text = require("benchlua.util.text")

local M = {}

local RESERVED = [[
  date endpoint_type backend label model_id tokenizer_id num_prompts request_rate burstiness max_concurrency
  ramp_up_strategy ramp_up_start_rps ramp_up_end_rps duration completed failed total_input_tokens
  total_output_tokens total_input_sequences request_throughput request_goodput output_throughput
  input_sequence_throughput total_token_throughput input_lens output_lens ttfts itls latencies start_times
  queue_times generated_texts errors max_output_tokens_per_s max_concurrent_requests rtfx server_queue_times
  server_ttfts probe_completed probe_failed rps_change_events benchlua
]]
local RESERVED_PATTERNS = {
  "^mean_.*_ms$",
  "^median_.*_ms$",
  "^std_.*_ms$",
  "^p[%d.]+_.*_ms$",
  "^probe_.*_ms$",
  "^spec_decode_.*tokens$",
  "^spec_decode_.*acceptance",
  "^spec_decode_num_drafts$",
  "^diffusion_committed_",
  "^diffusion_.*canvas",
  "^diffusion_denoising_steps$",
}

---Whether a result can have this key, so that metadata must not.
---@param key string
---@return boolean
function M.is_reserved(key)
  for _, pattern in ipairs(RESERVED_PATTERNS) do
    if key:find(pattern) then return true end
  end
  return lists.contains(text.split(RESERVED), key)
end

---@param args VllmArgs
---@param model_id string
---@param date string
---@return string
function M.result_path(args, model_id, date)
  local ramp = args.ramp
  local rate = ramp and ("ramp-up-%s-%dqps-%dqps"):format(ramp.strategy, ramp.from, ramp.to)
    or python.repr(args.request_rate) .. "qps"
  local cap = args.max_concurrency and ("-concurrency%d"):format(args.max_concurrency) or ""
  local model = text.printable(model_id:match("[^/]*$"))
  local name = args.result_filename
    or ("%s-%s%s-%s-%s.json"):format(args.label or args.backend, rate, cap, model, date)
  return args.result_dir and name:sub(1, 1) ~= "/" and paths.join(args.result_dir, name) or name
end

---@param path string
---@param suffix string
---@return string sibling with this in place of the extension
function M.beside(path, suffix)
  return (path:match("^(.*[^/])%.[^./]*$") or path) .. suffix
end

---Makes the file's folder and tries it before the run, since a long run must not end with nowhere to go.
---@param path string
function M.prepare(path)
  local status = fs.stat(path)
  if status and status.kind == "other" then return end
  local ok, why = fs.mkdirs(paths.dirname(path))
  if ok then
    local file
    file, why = io.open(path, "ab")
    ok = file and file:close() and (status ~= nil or os.remove(path))
  end
  if not ok then errors.raise(errors.EXIT.write, "cannot write the result: %s", why) end
end

---@param path string
---@param content string
function M.write(path, content)
  fs.stream_to(path, function(write)
    write(content)
  end)
end

---@param path string
---@param value any
---@param options? { indented: boolean?, append: boolean? } append: as a new line
function M.write_json(path, value, options)
  options = options or {}
  local status = options.append and fs.stat(path)
  fs.stream_to(path, function(write)
    write(status and status.size > 0 and "\n" or "")
    python.dump(write, value, options.indented and "" or nil)
  end, options.append)
end

---The keys before the figures.
---@param args VllmArgs
---@param model_id string
---@param date string
---@return VllmObject
function M.heading(args, model_id, date)
  local result = python.object():set("date", date):set("endpoint_type", args.backend)
  result:set("backend", args.backend):set("label", args.label):set("model_id", model_id)
  result:set("tokenizer_id", not args.skip_tokenizer_init and (args.tokenizer or model_id) or nil)
  result:set("num_prompts", args.num_prompts)
  for _, pair in ipairs(args.metadata or {}) do
    result:set(pair.key, pair.value)
  end
  result:float("request_rate", args.request_rate):float("burstiness", args.burstiness)
  result:set("max_concurrency", args.max_concurrency)
  if args.ramp then
    result:set("ramp_up_strategy", args.ramp.strategy):set("ramp_up_start_rps", args.ramp.from)
    result:set("ramp_up_end_rps", args.ramp.to)
  end
  return result
end

---With $SAVE_TO_PYTORCH_BENCHMARK_FORMAT, writes NAME.pytorch.json: one record for each metric.
---@param path string of the result
---@param args VllmArgs
---@param metrics VllmObject lists of floats
---@param extra VllmObject
function M.write_pytorch(path, args, metrics, extra)
  if (os.getenv("SAVE_TO_PYTORCH_BENCHMARK_FORMAT") or "") == "" or #metrics.keys == 0 then return end
  local flags, records = python.object(), {}
  for _, name in ipairs(text.sorted_keys(args)) do
    local set = args[name] == math.huge and flags.float or flags.set
    if type(args[name]) ~= "table" then set(flags, name, args[name]) end
  end
  flags:set("tensor_parallel_size", extra:get("tensor_parallel_size"))
  local about = python.object():set("args", flags)
  for _, key in ipairs({ "compilation_config.mode", "optimization_level" }) do
    about:set(key, extra:get(key) or "")
  end
  about:set("use_compile", about:get("compilation_config.mode") ~= "0" and not path:find("eager"))
  for i, name in ipairs(metrics.keys) do
    local metric = python.object():set("name", name):float("benchmark_values", metrics.values[name])
    records[i] =
      python.object():set("benchmark", python.object():set("name", "vLLM benchmark"):set("extra_info", about))
    records[i]
      :set("model", python.object():set("name", args.model))
      :set("metric", metric:set("extra_info", extra))
  end
  M.write_json(M.beside(path, ".pytorch.json"), records)
end

return M
