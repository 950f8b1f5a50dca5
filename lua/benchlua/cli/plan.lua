-- `benchlua plan URL|SCENARIO.lua --demand RATE`.
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local options = require("benchlua.cli.options")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local study = require("benchlua.cli.study")
local sweep = require("benchlua.cli.sweep")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local FINEST_PRECISION, DEFAULT_MAX_LENGTH = 0.005, 20
-- Without a scenario, a short run ends at whichever of these comes first.
local SHORT_REQUESTS, SHORT_DURATION = "100", "20s"
local ATTAINMENT = "slo_attainment >= 99%"
-- stylua: ignore
local FLAGS = {
  { "--demand", "RATE", "The peak to serve, in requests or sessions a second.", count = 1 },
  { "--over", "NAME=A,B",
    "Settings to try: values for a {NAME} of --serve, a bl.param or url. Give it again for more names.", count = "*" },
  { "--price", "PER_HOUR", "What one replica costs an hour. Default: the scenario's cost_per_hour." },
  { "--gpu-price", "PER_HOUR", "What one GPU costs an hour, for settings that differ in `gpus`." },
  { "--headroom", "SHARE", "Size the fleet for this much more than the demand. Default: 0%." },
  { "--precision", "SHARE", "How finely to measure the best settings. Default: 5%." },
  { "--max-length", "N", "Make their runs at most this many times as long. Default: 20." },
}

local parser = parsers.new(
  "plan",
  "Find each server setting's capacity within the SLO, and the cheapest fleet that serves a demand."
)
parsers.add(parser, "Plan", FLAGS, study.FLAGS)
options.add(parser, { rate = true, ["repeat"] = true })
outputs.add(parser, { load = true, axes = true })

local M = { parser = parser }

---@param flag string
---@param given? string such as "50", "50/s" or "$2.50"
---@param example string
---@return number?
local function amount(flag, given, example)
  local number = given and tonumber((given:gsub("^%$", ""):gsub("/s$", "")))
  if given and not (number and number > 0 and number < math.huge) then
    errors.usage("--%s needs a number above 0, such as %s, not `%s`", flag, example, given)
  end
  return number
end

---@param scenario Scenario
---@return string? such as "tpot 50 ms, ttft 500 ms"
local function slo_in_words(scenario)
  local limits = {}
  for _, workload in pairs(scenario.workloads) do
    for name, limit in pairs(workload.slo or {}) do
      local figure = figures.parse(name .. ".mean")
      local shown = figure and figure.unit == "ms" and ("%g ms"):format(1000 * limit) or ("%g"):format(limit)
      limits[name .. " " .. shown] = true
    end
  end
  return next(limits) and table.concat(text.sorted_keys(limits), ", ")
end

---A plan goes by thresholds, whose verdicts allow for the client's noise. So an slo without one gets one.
---@param scenario Scenario
---@return boolean
local function lacks_threshold(scenario)
  for _, threshold in ipairs(scenario.thresholds) do
    if threshold:find("slo_attainment") then return false end
  end
  return slo_in_words(scenario) ~= nil
end

---@param args table
---@param scenario Scenario with one setting's values
---@return number? what a replica costs an hour
local function price_of(args, scenario)
  local price, gpu_price = amount("price", args.price, "2.50"), amount("gpu-price", args.gpu_price, "2.50")
  if gpu_price and price then errors.usage("--price and --gpu-price both set the cost: give one") end
  if gpu_price and not scenario.gpus then
    errors.usage("--gpu-price needs --gpus N, or `gpus` in the scenario")
  end
  local own = (scenario.cost_per_hour or 0) > 0 and scenario.cost_per_hour or nil
  return price or gpu_price and gpu_price * scenario.gpus or own
end

---@param args table
---@return integer exit_code
function M.main(args)
  local plan = {
    kind = "plan",
    demand = amount("demand", args.demand, "50"),
    headroom = args.headroom and study.share("headroom", args.headroom, 0) or 0,
    precision = study.share("precision", args.precision, FINEST_PRECISION),
    max_length = parsers.whole_number("max-length", args.max_length, 1) or DEFAULT_MAX_LENGTH,
    settings = {},
  }
  require("benchlua.cli.shortcut").take_url(args)
  if not (args.scenario or args.requests or args.duration) then
    args.requests, args.duration = SHORT_REQUESTS, SHORT_DURATION
  end
  options.take_lists(args)
  local job, varied = study.varying(args, { varies = "rate" })
  plan.over, plan.values = sweep.read_lists(args.over, varied)
  if plan.values.rate then
    errors.usage("a plan finds the rate itself: give the one that you need as --demand")
  end
  local trials, gated = {}, false
  for i, params in ipairs(require("benchlua.studies.sweep").combinations(plan)) do
    trials[i] = { params = tables.merge(params, { rate = varied:value("rate", "1") }) }
    local scenario = require("benchlua.run.scenario_file").file(args.scenario, varied:apply(trials[i].params))
    plan.settings[i] = { params = params, price = price_of(args, scenario), gpus = scenario.gpus }
    gated, plan.slo = gated or lacks_threshold(scenario), slo_in_words(scenario)
  end
  table.insert(plan.over, "rate")
  function job.prepare(trial)
    local own = varied:apply(trial.params)
    if gated then own.thresholds = { ATTAINMENT, unpack(own.thresholds or {}) } end
    own.stop_if_hopeless = true
    return own
  end
  return study.conduct(args, job, plan, trials)
end

return M
