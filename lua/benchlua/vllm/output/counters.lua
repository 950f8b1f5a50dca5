-- The server's speculative-decoding and diffusion counters: what they rose by during a run.
local log = require("benchlua.util.log")
local prometheus = require("benchlua.util.prometheus")
local server_counters = require("benchlua.metrics.server_counters")
local server_series = require("benchlua.metrics.server_series")

local M = {}

---Sums each counter over its labels, but keeps draft positions apart as `name:POSITION`.
---@param exposition string Prometheus text
---@return table<string, number>
function M.read(exposition)
  local function counter_of(name)
    return name:match("^vllm[:_](spec_decode_.*)_total$")
      or name:match("^vllm[:_](diffusion_.*)_total$")
      or name == server_counters.STARTED and "started"
  end
  local totals = {}
  for name, metric in pairs(prometheus.parse(exposition, counter_of) or {}) do
    for _, series in ipairs(server_series.distinct(metric)) do
      local position = series.labels.position
      local key = counter_of(name) .. (position and ":" .. position or "")
      totals[key] = (totals[key] or 0) + series.value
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
  result:float("spec_decode_acceptance_rate", accepted / drafted * 100)
  result:float("spec_decode_acceptance_length", drafts > 0 and 1 + accepted / drafts or 0)
  result:set("spec_decode_num_drafts", drafts):set("spec_decode_draft_tokens", drafted)
  result:set("spec_decode_accepted_tokens", accepted)
  result:set("spec_decode_verified_tokens", rose("spec_decode_num_verified_tokens"))
  result:float("spec_decode_per_position_acceptance_rates", by_position)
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
  result:float("diffusion_committed_throughput", committed / result:get("duration"))
  result:float("diffusion_steps_per_canvas", denoising / canvases)
  result:float("diffusion_committed_per_step", denoising > 0 and committed / denoising or 0)
  result:set("diffusion_committed_tokens", committed):set("diffusion_denoising_steps", math.floor(denoising))
  result:set("diffusion_canvas_positions", positions)
end

---@param result VllmObject has `duration`
---@param before table<string, number>
---@param after table<string, number>
function M.add(result, before, after)
  for name, total in pairs(before) do
    if name ~= "started" and (after.started ~= before.started or (after[name] or 0) < total) then
      return log.warn(
        "the server restarted or another replica answered /metrics, so its decoding counters are left out"
      )
    end
  end
  local function rose(name)
    return math.floor(after[name] or 0) - math.floor(before[name] or 0)
  end
  add_speculative(result, rose, after)
  add_diffusion(result, rose)
end

return M
