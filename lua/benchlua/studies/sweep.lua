-- `sweep`: a run for each combination of the listed values.
local EXIT = require("benchlua.util.errors").EXIT
local bottleneck = require("benchlua.studies.bottleneck")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local merit = require("benchlua.studies.merit")
local outcome = require("benchlua.metrics.outcome")
local points = require("benchlua.studies.points")
local reasons = require("benchlua.studies.reasons")
local spread = require("benchlua.studies.spread")
local tables = require("benchlua.util.tables")

local M = {}

-- Throughputs this close, at one asked rate, differ only by when their runs' last replies ended.
local TIE_SHARE = 0.05

---The findings rank the points by their throughput.
---@return Figure[]
function M.precise()
  return figures.parse_all({ "requests_per_s" })
end

---@param plan StudyPlan
---@return table<string, any>[] the last name varies fastest
function M.combinations(plan)
  local combinations = { {} }
  for _, name in ipairs(plan.order or plan.over) do
    local longer = {}
    for _, params in ipairs(combinations) do
      for _, value in ipairs(plan.values[name]) do
        longer[#longer + 1] = tables.merge(params, { [name] = value })
      end
    end
    combinations = longer
  end
  return combinations
end

---@param plan StudyPlan
---@return integer
function M.count(plan)
  return plan.repeats * #M.combinations(plan)
end

---Repeats go round the whole sweep, so that a server's drift does not pass for an effect of the values.
---@param plan StudyPlan
---@param runner StudyRunner
function M.run(plan, runner)
  for round = 0, plan.repeats - 1 do
    for _, params in ipairs(M.combinations(plan)) do
      runner.measure({ params = params, seed = plan.seed + round })
    end
  end
end

---The first code that applies to any run.
---@param list StudyPoint[]
---@param strict? boolean a run that does not count gives 4 even without thresholds
---@return integer
function M.exit_code(list, strict)
  local codes = {}
  for _, point in ipairs(list) do
    codes[outcome.exit_code(point.summary, strict and point.pass == nil)] = true
  end
  return codes[EXIT.probe] and EXIT.probe
    or codes[EXIT.invalid] and EXIT.invalid
    or codes[EXIT.threshold] and EXIT.threshold
    or EXIT.ok
end

---What a reader must know before the findings.
---@param plan StudyPlan
---@param study table
---@return string[] sentences
function M.caveats(plan, study)
  local sentences, invalid = {}, #lists.where(study.points, "pass", nil)
  if not study.complete then
    sentences[1] = ("Unfinished: %d of %s."):format(#study.points, format.plural(M.count(plan), "run"))
  end
  if invalid > 0 then
    sentences[#sentences + 1] = ("Left out as INVALID: %s."):format(format.plural(invalid, "run"))
  end
  return sentences
end

---@param settings Setting[]
---@param name string
---@return { setting: Setting, value: number }[] those with the figure, the best first
local function ranking(settings, name)
  local figure, ranked = assert(figures.parse(name)), {}
  local sign = figure.better == "higher" and -1 or 1
  for place, setting in ipairs(settings) do
    local value = (spread.of_figure(setting, figure) or {}).mean or 0
    if value > 0 then
      ranked[#ranked + 1] = { setting = setting, value = value, rank = sign * value, place = place }
    end
  end
  return lists.sort_by(ranked, "rank", "place")
end

---@param settings Setting[]
---@param name string
---@param wording string with places for the value and the setting
---@return string? sentence on the setting that is best on this figure
local function best_on(settings, name, wording)
  local best = ranking(settings, name)[1]
  return best and wording:format(format.number(best.value), best.setting.label)
end

---@param ranked { setting: Setting, value: number }[]
---@return number? the rate asked, if the two best served all of it and are therefore level
local function shared_rate(ranked)
  if not ranked[2] or ranked[2].value < (1 - TIE_SHARE) * ranked[1].value then return nil end
  local rate = bottleneck.rate_limit(ranked[1].setting[1].summary)
  return rate == bottleneck.rate_limit(ranked[2].setting[1].summary) and rate or nil
end

---@param settings Setting[]
---@return Setting[] eligible those that may be called best
---@return string[] failed why each of those that did not pass did not
---@return string[] barred why each of the others is not eligible
local function split_by_eligibility(settings)
  local eligible, failed, barred, least = {}, {}, {}, 1
  for _, setting in ipairs(settings) do
    least = math.min(least, merit.failed_share(points.summaries(setting)))
  end
  for _, setting in ipairs(settings) do
    local why, summaries = lists.pluck(setting, "why")[1], points.summaries(setting)
    local flaw = why or merit.failed_more(summaries, least) or merit.missed_slo(summaries)
    table.insert(
      why and failed or flaw and barred or eligible,
      flaw and setting.label .. " " .. flaw or setting
    )
  end
  return eligible, failed, barred
end

---@param study table
---@param eligible Setting[]
---@param qualifier string
---@return string[] sentences
local function winners(study, eligible, qualifier)
  local generate = points.generate(study.points)
  local throughput = generate and "output_tokens_per_s" or "requests_per_s"
  local ranked, limit = ranking(eligible, throughput), bottleneck.describe(study)
  local best_rate = ranked[1] and bottleneck.rate_limit(ranked[1].setting[1].summary)
  if limit and best_rate and not ranked[1].setting.params.rate then return { limit } end
  if shared_rate(ranked) then
    local tie =
      "The rate of %s set the throughput: %s and %s both served it. Raise the rate to tell them apart."
    return { tie:format(format.figure(best_rate, "/s"), ranked[1].setting.label, ranked[2].setting.label) }
  end
  local unit = generate and "output tokens/s" or "requests/s"
  local sentences =
    { best_on(eligible, throughput, ("Highest throughput%s: %%s %s, at %%s."):format(qualifier, unit)) }
  sentences[#sentences + 1] = best_on(eligible, "goodput_per_s", "Highest goodput: %s requests/s, at %s.")
  sentences[#sentences + 1] = generate
      and best_on(eligible, "cost_per_m_output", "Cheapest: %s a million output tokens, at %s.")
    or best_on(eligible, "cost_per_m_total", "Cheapest: %s a million tokens, at %s.")
  sentences[#sentences + 1] = limit
  return sentences
end

---@param study table
---@param sentences string[] added to
local function add_findings(study, sentences)
  local settings = points.settings(study.points, study.over)
  local eligible, failed, barred = split_by_eligibility(settings)
  local qualifier = barred[1] and " among the points that qualify" or failed[1] and " that passes" or ""
  lists.append(sentences, winners(study, eligible, qualifier))
  local all = format.plural(#settings, "point")
  sentences[#sentences + 1] = failed[1] and ("%d of %s did not pass; %s."):format(#failed, all, failed[1])
  sentences[#sentences + 1] = barred[1] and ("%d of %s did not qualify; %s."):format(#barred, all, barred[1])
end

---@param plan StudyPlan
---@param study table
---@return integer exit_code
function M.conclude(plan, study)
  local sentences = M.caveats(plan, study)
  add_findings(study, sentences)
  study.why = reasons.bends(study)
  study.spread = plan.repeats > 1 and spread.of_study(study) or nil
  study.conclusion = sentences[1] and table.concat(sentences, " ") or "No request ran to its end."
  return M.exit_code(study.points, true)
end

return M
