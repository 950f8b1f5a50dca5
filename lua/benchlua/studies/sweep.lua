-- `sweep`: a run for each combination of the listed values.
local EXIT = require("benchlua.util.errors").EXIT
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local outcome = require("benchlua.metrics.outcome")
local points = require("benchlua.studies.points")
local spread = require("benchlua.studies.spread")
local tables = require("benchlua.util.tables")

local M = {}

---@param plan StudyPlan
---@return table<string, any>[] the last name varies fastest
function M.combinations(plan)
  local combinations = { {} }
  for _, name in ipairs(plan.over) do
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
  local count = plan.repeats
  for _, name in ipairs(plan.over) do
    count = count * #plan.values[name]
  end
  return count
end

---Repeats go round the whole sweep, so that a server's drift does not pass for an effect of the values.
---@param plan StudyPlan
---@param measure fun(trial: StudyTrial): StudyPoint
function M.run(plan, measure)
  for round = 0, plan.repeats - 1 do
    for _, params in ipairs(M.combinations(plan)) do
      measure({ params = params, seed = plan.seed + round })
    end
  end
end

---The first code that applies to any run.
---@param list StudyPoint[]
---@param strict? boolean
---@return integer
function M.exit_code(list, strict)
  local codes = {}
  for _, point in ipairs(list) do
    codes[outcome.exit_code(point.summary, strict)] = true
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
  local sentences, invalid = {}, 0
  for _, point in ipairs(study.points) do
    invalid = invalid + (point.summary.verdict.valid and 0 or 1)
  end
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
---@param wording string with places for the value and the setting
---@return string? sentence on the setting that is best on this figure
local function best_on(settings, name, wording)
  local figure, best, label = assert(figures.parse(name)), nil, nil
  local sign = figure.better == "higher" and 1 or -1
  for _, setting in ipairs(settings) do
    local value = (spread.of_figure(setting, figure) or {}).mean
    if value and value > 0 and (not best or value * sign > best * sign) then
      best, label = value, setting.label
    end
  end
  return best and wording:format(format.number(best), label)
end

---@param study table
---@param sentences string[] added to
local function add_findings(study, sentences)
  local settings, passing, first_failure = points.settings(study.points, study.over), {}, nil
  for _, setting in ipairs(settings) do
    local why
    for _, point in ipairs(setting) do
      why = why or point.why
    end
    passing[#passing + 1] = not why and setting or nil
    first_failure = first_failure or why and setting.label .. " " .. why
  end
  local generate = points.generate(study.points)
  sentences[#sentences + 1] = best_on(
    passing,
    generate and "output_tokens_per_s" or "requests_per_s",
    ("Highest throughput%s: %%s %s, at %%s."):format(
      first_failure and " that passes" or "",
      generate and "output tokens/s" or "requests/s"
    )
  )
  sentences[#sentences + 1] = best_on(passing, "goodput_per_s", "Highest goodput: %s requests/s, at %s.")
  sentences[#sentences + 1] = generate
      and best_on(passing, "cost_per_m_output", "Cheapest: %s a million output tokens, at %s.")
    or best_on(passing, "cost_per_m_total", "Cheapest: %s a million tokens, at %s.")
  sentences[#sentences + 1] = first_failure
    and ("%d of %s did not pass; %s."):format(
      #settings - #passing,
      format.plural(#settings, "point"),
      first_failure
    )
end

---@param plan StudyPlan
---@param study table
---@return integer exit_code
function M.conclude(plan, study)
  local sentences = M.caveats(plan, study)
  add_findings(study, sentences)
  study.spread = plan.repeats > 1 and spread.of_study(study) or nil
  study.conclusion = sentences[1] and table.concat(sentences, " ") or "No request ran to its end."
  return M.exit_code(study.points, true)
end

return M
