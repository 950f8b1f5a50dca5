-- `plan`: the server setting that serves a demand for the least, and how many replicas that takes.
local EXIT = require("benchlua.util.errors").EXIT
local fleets = require("benchlua.studies.fleet")
local evidence = require("benchlua.studies.evidence")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local merit = require("benchlua.studies.merit")
local outcome = require("benchlua.metrics.outcome")
local plan_digest = require("benchlua.report.plan_digest")
local points = require("benchlua.studies.points")
local sizing = require("benchlua.studies.sizing")
local study_digest = require("benchlua.report.study_digest")
local tables = require("benchlua.util.tables")

local M = { max_error_rate = merit.ERROR_MARGIN }

local LEAST_FIRST_RATE = 4
-- Short runs flatter, so a setting that leads on those may prove to have only this share of its capacity.
local SCREEN_TRUST = 0.7

---@param plan FleetPlan
---@param list StudyPoint[]
---@return Sizing[] each with its runs
local function settings_of(plan, list)
  local names, settings, by_label = lists.without(plan.over, "rate"), {}, {}
  for i, setting in ipairs(plan.settings) do
    settings[i] = tables.merge(setting, { points = {} })
    by_label[study_digest.label(setting.params, names)] = settings[i]
  end
  for _, point in ipairs(list) do
    table.insert(by_label[study_digest.label(point.params, names)].points, point)
  end
  return settings
end

---@class Entry
---@field setting Sizing
---@field size Size
---@field bid Bid

---Two that passed the same rate met the same arrivals, so the one that kept its SLO more often has more to spare.
---@param size Size
---@param bid Bid
---@param other Entry
---@return boolean
local function ranks_above(size, bid, other)
  if fleets.beats(bid, other.bid) or fleets.beats(other.bid, bid) then return fleets.beats(bid, other.bid) end
  return (size.passed.summary.slo_attainment or 0) > (other.size.passed.summary.slo_attainment or 0)
end

---@param plan FleetPlan
---@param settings Sizing[]
---@return Entry[] those with a capacity, the best first
local function ranking(plan, settings)
  local ranked = {}
  for _, setting in ipairs(settings) do
    local size, place = sizing.size(plan, setting), #ranked + 1
    local bid = size.capacity and fleets.bid(plan, setting, size.capacity, fleets.low(size))
    while bid and place > 1 and ranks_above(size, bid, ranked[place - 1]) do
      place = place - 1
    end
    if bid then table.insert(ranked, place, { setting = setting, size = size, bid = bid }) end
  end
  return ranked
end

---@param plan FleetPlan
---@param setting Sizing
---@param size Size
---@param leader? Entry
---@return boolean whether the most that its capacity can be would beat the leader
local function may_win(plan, setting, size, leader)
  if not (leader and size.ceiling) then return true end
  local to_beat = leader.size.capacity * (leader.size.final and 1 or SCREEN_TRUST)
  return fleets.beats(fleets.bid(plan, setting, size.ceiling), fleets.bid(plan, leader.setting, to_beat))
end

---Runs one setting until a search of it is over, so that its server is started once for that. It starts at
---the leader's rate, if it can reach that, and with its seed, so that luck favours neither. Once
---it has lost, any rate that passes will do.
---@param plan FleetPlan
---@param runner StudyRunner
---@param setting Sizing
---@param search fun(plan: FleetPlan, setting: Sizing): Size
---@param leader? Entry
local function search_setting(plan, runner, setting, search, leader)
  if leader then
    local rate = leader.size.capacity * fleets.weight(setting) / fleets.weight(leader.setting)
    setting.first_rate = math.min(setting.first_rate or math.huge, assert(tonumber(("%.4g"):format(rate))))
  end
  local size = search(plan, setting)
  while size.next and (not size.passed or may_win(plan, setting, size, leader)) do
    local trial = size.next --[[@as table]]
    trial.params, trial.rate = tables.merge(setting.params, { rate = trial.rate }), nil
    table.insert(setting.points, runner.measure(trial))
    size = search(plan, setting)
  end
end

---@param plan FleetPlan
---@param runner StudyRunner
function M.run(plan, runner)
  local settings, finalists = settings_of(plan, {}), {}
  for _, setting in ipairs(settings) do
    local leader = ranking(plan, settings)[1]
    setting.first_rate = not leader and math.max(plan.demand, LEAST_FIRST_RATE) or nil
    search_setting(plan, runner, setting, sizing.screen, leader)
  end
  for _, entry in ipairs(ranking(plan, settings)) do
    local leader = ranking(plan, finalists)[1]
    if may_win(plan, entry.setting, entry.size, leader) then
      entry.setting.first_rate, finalists[#finalists + 1] = entry.size.capacity, entry.setting
      if entry.size.failed then search_setting(plan, runner, entry.setting, sizing.finals, leader) end
    end
  end
end

---A tie lies within the best setting's interval, and at the top of its own would win.
---@param plan FleetPlan
---@param entry Entry
---@param best Entry
---@return string
local function result_of(plan, entry, best)
  if entry == best then return "best" end
  local measured = entry.size.final or not entry.size.high
  local floor = fleets.low(best.size) / fleets.weight(best.setting)
  local close = entry.bid.value >= floor or not entry.size.high
  local as_cheap = fleets.beats(fleets.bid(plan, entry.setting, entry.size.high or math.huge), best.bid)
  if measured and close and as_cheap then return "tie" end
  return entry.size.final and "slower" or "dropped"
end

---@param plan FleetPlan
---@param study table
---@param settings Sizing[]
---@return Fleet[] the best first, and the failed last
local function list_plans(plan, study, settings)
  local ranked, plans, whys, list = ranking(plan, settings), json.array({}), {}, json.array({})
  for i, entry in ipairs(ranked) do
    plans[i] = fleets.of(plan, entry.setting, entry.size)
    plans[i].result = result_of(plan, entry, ranked[1])
  end
  for _, setting in ipairs(settings) do
    local size = sizing.size(plan, setting)
    whys = tables.merge(whys, size.whys)
    if not size.capacity and setting.points[1] and (study.complete or not size.next) then
      local fleet = fleets.of(plan, setting, size)
      fleet.result, fleet.why = "failed", fleet.why or "has only INVALID runs: the client distorted them"
      plans[#plans + 1] = fleet
    end
  end
  -- A run that met its thresholds may still be beyond the capacity, which only all runs together tell.
  for i, point in ipairs(study.points) do
    list[i] = setmetatable(tables.copy(point), getmetatable(point))
    if point.pass ~= nil then
      list[i].why, list[i].pass = whys[point], not whys[point]
    end
  end
  study.points = list
  return plans
end

---Most runs of a plan overload the server on purpose, so only the two that make the answer are warned of.
---@param list StudyPoint[]
---@param best Size
---@return string[]
local function warnings_of(list, best)
  local deciding = {}
  for i, point in ipairs(list) do
    deciding[i] = (point == best.passed or point == best.failed and not point.summary.overloaded) and point
      or { summary = {} }
  end
  local warnings = points.warnings(deciding)
  warnings[#warnings + 1] = evidence.too_short(best.passed)
  return warnings
end

---@param plan FleetPlan
---@param settings Sizing[]
---@param best Entry
---@return string[] labels of those whose search the client's noise cut short while they could still save a replica
local function left_open(plan, settings, best)
  local labels = {}
  for _, setting in ipairs(best.bid.cost > fleets.weight(best.setting) and settings or {}) do
    local size = sizing.size(plan, setting)
    if
      size.spoiled
      and (
        setting == best.setting and not size.high
        or setting ~= best.setting and may_win(plan, setting, size, best)
      )
    then
      labels[#labels + 1] = plan_digest.label(plan, setting)
    end
  end
  return labels
end

---@param plan FleetPlan
---@param study table
---@return integer exit_code
function M.conclude(plan, study)
  local settings = settings_of(plan, study.points)
  local best = ranking(plan, settings)[1]
  study.warnings = best and warnings_of(study.points, best.size) or study.warnings
  study.demand, study.plans = plan.demand, list_plans(plan, study, settings)
  study.conclusion, study.assumptions =
    plan_digest.answer(study), json.array(plan_digest.assumptions(study, plan.slo))
  local open = best and left_open(plan, settings, best)
  if open and open[1] then
    local sentence =
      "%s A cheaper plan may exist: the client distorted the runs of %s. Give it cores of its own, and --resume."
    study.conclusion = sentence:format(study.conclusion, table.concat(open, "; "))
  end
  if open then return open[1] and EXIT.invalid or EXIT.ok end
  local code = EXIT.probe
  for _, point in ipairs(study.points) do
    if point.pass == nil then return EXIT.invalid end
    code = outcome.nothing_succeeded(point.summary) and code or EXIT.threshold
  end
  return code
end

return M
