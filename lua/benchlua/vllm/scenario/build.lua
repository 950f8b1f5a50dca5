-- Writes a command's flags as a scenario. The command runs this very text, and --emit-scenario prints it.
local backend = require("benchlua.vllm.backend")
local dataset = require("benchlua.vllm.scenario.dataset")
local fs = require("benchlua.native.fs")
local secrets = require("benchlua.util.secrets")
local source = require("benchlua.util.lua_source")

local call, code, fields = source.call, source.code, source.fields

local M = {}

local TIMEOUT = "6h"

---@param args VllmArgs
---@return table<string, any>? headers in which a secret is read from the environment
local function headers_of(args)
  local headers = args.headers and {}
  for name, value in pairs(args.headers or {}) do
    local variable = "HEADER_" .. name:upper():gsub("%W", "_")
    headers[name] = secrets.is_secret_name(name) and call("os.getenv", variable) or value
  end
  return headers
end

---The runner looks for the tokenizer of the name that is sent, so that of a different --model is named here.
---@param args VllmArgs
---@return string|false|nil
local function tokenizer_of(args)
  if args.skip_tokenizer_init then return false end
  local name, aliased = args.tokenizer, args.model and (args.served_model_name or args.model) ~= args.model
  if not name and aliased and not args.mock and require("benchlua.text.locate").for_model(args.model) then
    name = args.model
  end
  return name and fs.stat(name) and fs.absolute(name) or name
end

---@param args VllmArgs
---@return table
local function target_of(args)
  local encoding = args.body.encoding_format
  local binary = (encoding == "bytes" or encoding == "bytes_only") and { binary = true } or nil
  local stream = nil ---@type boolean?
  if args.unstreamed or args.body.stream == false then stream = false end
  return fields({
    { "url", args.url },
    { "path", args.endpoint },
    { "backend", call("vllm.backend", args.backend, binary) },
    { "model", args.served_model_name or args.model },
    { "tokenizer", tokenizer_of(args) },
    { "headers", headers_of(args) },
    { "extra", next(args.body) and args.body or nil },
    { "stream", stream },
    { "insecure", args.insecure },
    { "timeout", TIMEOUT },
  })
end

---@param args VllmArgs
---@return integer? seed nil for the default, which `benchlua run --seed` can then change
local function seed_of(args)
  return args.seed ~= 0 and args.seed or nil
end

---@param args VllmArgs
---@return table
local function requests_of(args)
  local modules = args.lora_path and code("adapters.names") or args.lora_modules
  local options = fields({
    { "ignore_eos", args.ignore_eos },
    { "logprobs", args.logprobs },
    { "id_prefix", args.request_id_prefix },
    { "lora_modules", modules },
    { "lora_assignment", modules and args.lora_assignment },
    { "seed", modules and seed_of(args) },
  })
  return call("vllm.requests", code("prompts"), options[1] and options)
end

---@param args VllmArgs
---@return table?
local function warmup_of(args)
  return args.num_warmups > 0 and fields({ { "requests", args.num_warmups }, { "apart", true } }) or nil
end

---@param args VllmArgs
---@return table
local function load_of(args)
  local paced = not args.self_timed and args.request_rate < math.huge
  local ramp = args.ramp
  local pattern = args.self_timed and { self_timed = true }
    or (paced or ramp)
      and fields({
        { "burstiness", args.burstiness },
        {
          "ramp",
          ramp and fields({ { "strategy", ramp.strategy }, { "from", ramp.from }, { "to", ramp.to } }),
        },
        { "seed", seed_of(args) },
      })
  return fields({
    { "rate", paced and args.request_rate or nil },
    { "arrivals", pattern and call("vllm.arrivals", pattern) or nil },
    { "concurrency", args.max_concurrency },
    { "warmup", warmup_of(args) },
  })
end

---@param args VllmArgs
---@return table?
local function slo_of(args)
  local slo = {}
  for metric, limit_ms in pairs(args.limits_ms or {}) do
    slo[metric] = limit_ms > 0 and limit_ms < math.huge and ("%.12gms"):format(limit_ms) or nil
  end
  return next(slo) and slo or nil
end

---The commands call the profiler themselves, after the warm-up; a printed scenario has only its hooks.
---@param args VllmArgs
---@param hook "setup"|"teardown"
---@param action "start"|"stop"
---@return LuaField
local function hook_of(args, hook, action)
  local adapters = args.lora_path and "adapters." .. hook
  if not (args.profile and args.emit_scenario) then return { hook, adapters and code(adapters) } end
  local first = adapters and ("  %s(ctx)\n"):format(adapters) or ""
  local body = 'function(ctx)\n%s  ctx:http({ method = "POST", path = "/%s_profile" })\nend'
  return { hook, code(body:format(first, action)) }
end

---@param args VllmArgs
---@return table?
local function mock_of(args)
  local flags = {}
  for _, pair in ipairs(args.mock_option or {}) do
    local name = pair.key:gsub("^%-+", "")
    flags[name] = name == "tokenizer" and fs.absolute(pair.value) or pair.value
  end
  return next(flags) and flags or nil
end

---@param args VllmArgs
---@param command string
---@param prompts table the call that makes the dataset
---@param workload LuaField[]
---@return string lua
local function scenario_text(args, command, prompts, workload)
  local all = { { "name", "bench-" .. command }, { "target", target_of(args) }, unpack(workload) }
  all[#all + 1] = hook_of(args, "setup", "start")
  all[#all + 1] = hook_of(args, "teardown", "stop")
  all[#all + 1] = { "mock", mock_of(args) }
  local salt = args.salt and args.salt:find("^[%w_.-]+$") and " --salt " .. args.salt or ""
  local adapters = args.lora_path
    and call("vllm.adapters", fields({ { "path", args.lora_path }, { "count", args.max_loras } }))
  return table.concat({
    ("-- The load of `benchlua bench %s`. Run it with: benchlua run FILE%s\n"):format(command, salt),
    'local bl = require("benchlua")\nlocal vllm = require("benchlua.vllm")\n\n',
    source.statement("local prompts = ", prompts),
    adapters and source.statement("local adapters = ", adapters) or "",
    "\n",
    source.statement("return ", call("bl.scenario", fields(all))),
  })
end

---@param args VllmArgs settled
---@param command "serve"|"throughput"
---@return string lua
function M.prompts(args, command)
  local workload = {
    { "dataset", requests_of(args) },
    { "load", load_of(args), "The load ends with the prompts." },
    { "slo", slo_of(args) },
  }
  if (args.probe_request_rate or 0) > 0 then
    local probes = call("vllm.side_probes", { rate = args.probe_request_rate })
    workload = { { "workloads", fields({ { "default", fields(workload) }, { "probes", probes } }) } }
  end
  return scenario_text(args, command, dataset.call(args, backend.PROTOCOLS[args.backend]), workload)
end

---@param args VllmArgs settled
---@return string lua
function M.batches(args)
  local batches = fields({
    { "count", args.num_iters },
    { "batch", args.batch_size },
    { "input_tokens", args.input_len },
    { "output_tokens", args.output_len },
  })
  return scenario_text(args, "latency", call("vllm.datasets.random_ids", batches), {
    { "dataset", code("prompts") },
    { "load", fields({ { "concurrency", 1 }, { "warmup", warmup_of(args) } }) },
    {
      "session",
      code("function(ctx)\n  ctx:send_all(ctx.item.batch)\nend"),
      "session_time is a batch's latency.",
    },
  })
end

return M
