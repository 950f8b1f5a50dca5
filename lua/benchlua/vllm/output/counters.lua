-- The server's speculative-decoding and diffusion counters: what they rose by during a run.
local prometheus = require("benchlua.util.prometheus")
local python = require("benchlua.vllm.output.python")

local M = {}

local float = python.float

---Sums each counter over its labels, but keeps draft positions apart as `name:POSITION`.
---@param exposition string Prometheus text
---@return table<string, number>
function M.read(exposition)
  local function counter_of(name)
    return name:match("^vllm:(spec_decode_.*)_total$") or name:match("^vllm:(diffusion_.*)_total$")
  end
  local totals = {}
  for name, metric in pairs(prometheus.parse(exposition, counter_of) or {}) do
    for _, sample in ipairs(metric.samples) do
      local position = prometheus.labels(sample).position
      local key = counter_of(name) .. (position and ":" .. position or "")
      totals[key] = (totals[key] or 0) + sample.value
    end
  end
  return totals
end

---@param result VllmObject
---@param rose fun(name: string): number
---@param after table<string, number>
local function add_speculative(result, rose, after)
  local drafts, drafted = rose("spec_decode_num_drafts"), rose("spec_decode_num_draft_tokens")
  local accepted = rose("spec_decode_num_accepted_tokens")
  if drafted <= 0 then return end
  local by_position, name = {}, "spec_decode_num_accepted_tokens_per_pos:"
  while drafts > 0 and after[name .. #by_position] do
    by_position[#by_position + 1] = rose(name .. #by_position) / drafts
  end
  result:set("spec_decode_acceptance_rate", float(accepted / drafted * 100))
  result:set("spec_decode_acceptance_length", float(drafts > 0 and 1 + accepted / drafts or 0))
  result:set("spec_decode_num_drafts", drafts):set("spec_decode_draft_tokens", drafted)
  result:set("spec_decode_accepted_tokens", accepted)
  result:set("spec_decode_verified_tokens", rose("spec_decode_num_verified_tokens"))
  result:set("spec_decode_per_position_acceptance_rates", python.floats(by_position))
end

---@param result VllmObject
---@param rose fun(name: string): number
local function add_diffusion(result, rose)
  local steps, positions = rose("diffusion_num_denoising_steps"), rose("diffusion_num_canvas_positions")
  local committed = rose("diffusion_num_committed_tokens")
  if steps <= 0 or positions <= 0 or committed <= 0 then return end
  -- Each canvas ends with one step that commits it, which is not a denoising step.
  local canvases = committed / (positions / steps)
  local denoising = steps - canvases
  result:set("diffusion_committed_throughput", float(committed / result:get("duration")))
  result:set("diffusion_steps_per_canvas", float(denoising / canvases))
  result:set("diffusion_committed_per_step", float(denoising > 0 and committed / denoising or 0))
  result:set("diffusion_committed_tokens", committed):set("diffusion_denoising_steps", math.floor(denoising))
  result:set("diffusion_canvas_positions", positions)
end

---@param result VllmObject has `duration`
---@param before table<string, number>
---@param after table<string, number>
function M.add(result, before, after)
  local function rose(name)
    return math.floor(after[name] or 0) - math.floor(before[name] or 0)
  end
  add_speculative(result, rose, after)
  add_diffusion(result, rose)
end

return M
