-- Lays out what a reducer has counted as summary.json.
local cost = require("benchlua.metrics.cost")
local FORMAT = require("benchlua.record.fields").FORMAT
local event_tally = require("benchlua.metrics.event_tally")
local figures = require("benchlua.metrics.figures")
local format = require("benchlua.metrics.format")
local groups = require("benchlua.metrics.groups")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local numbers = require("benchlua.metrics.numbers")
local request_tally = require("benchlua.metrics.request_tally")
local samples = require("benchlua.native.samples")
local text = require("benchlua.util.text")
local thresholds = require("benchlua.metrics.thresholds")
local verdict = require("benchlua.metrics.verdict")

local M = {}

-- stylua: ignore
local group_shape = json.shape({
  "requests", "error_rate", "duration_s", "tokens", "quantities", "cache_hit_rate", "ideal_cache_hit_rate",
  "throughput", "slo_attainment", "metrics", "sessions", "custom", "server",
})
-- stylua: ignore
local summary_shape = json.shape({
  "format", "name", "mock", "complete", "incomplete_reason", "verdict", "overloaded", "overload_reason",
  "why", "engine", "slo_misses",
  "thresholds", "warnings", "requests", "error_rate", "error_causes", "start_s", "duration_s", "load",
  "tokens", "quantities", "cache_hit_rate", "ideal_cache_hit_rate", "throughput", "slo_attainment", "peak_concurrency", "steady",
  "cost", "cost_per_m_output", "cost_per_m_total", "metrics", "sessions", "session_failures", "custom", "server",
  "energy", "by_tag", "selections", "client", "targets", "baseline", "workload_hash",
})
local change_shape = json.shape({ "figure", "unit", "better", "value", "baseline", "change" })

---Stages and workloads have their own stretch of time. Other tags take their rates over the whole
---run, so that those add up to the total.
---@param reducer Reducer
---@param tags table<string, string>
---@param requests RequestTally?
---@param events EventTally?
---@return table
local function describe_group(reducer, tags, requests, events)
  local spare_pool = samples.pool(0)
  requests = requests or request_tally.new(spare_pool)
  local timed = (tags.stage or tags.workload) and requests or reducer.requests.all
  local group = requests:describe(reducer.percents, timed:duration_s())
  events = events or event_tally.new(spare_pool)
  events:describe_into(group, reducer.percents)
  spare_pool:close()
  return group
end

---@param reducer Reducer
---@return table by_tag
local function describe_tags(reducer)
  local by_tag = {}
  local requests, events = reducer.requests.by_tag, reducer.events.by_tag
  for _, tallies in ipairs({ requests, events }) do
    for key, values in pairs(tallies) do
      by_tag[key] = by_tag[key] or {}
      for value in pairs(values) do
        by_tag[key][value] = by_tag[key][value]
          or group_shape(
            describe_group(
              reducer,
              { [key] = value },
              (requests[key] or {})[value],
              (events[key] or {})[value]
            )
          )
      end
    end
  end
  return by_tag
end

---@param reducer Reducer
---@return table selections
local function describe_selections(reducer)
  local selections = {}
  for i, selection in ipairs(reducer.requests.selections) do
    local events = reducer.events.selections[i].tally
    if selection.tally or events then
      selections[selection.selector] =
        group_shape(describe_group(reducer, selection.tags, selection.tally, events))
    end
  end
  return selections
end

---@param summary table
---@param run table
---@return table?
local function describe_baseline(summary, run)
  if not run.baseline_figures then return nil end
  local changes = json.array({})
  for _, figure in ipairs(figures.parse_all(figures.HEADLINE)) do
    local value, baseline = figures.ranked(summary, figure), run.baseline_figures[figure.name]
    if value and value < math.huge and baseline and not figures.unsound(summary, figure) then
      local change = change_shape({ figure = figure.name, unit = figure.unit, better = figure.better })
      change.value, change.baseline, change.change =
        value, baseline, numbers.ratio(value - baseline, baseline)
      changes[#changes + 1] = change
    end
  end
  return { dir = run.baseline, figures = changes }
end

---@param reducer Reducer
---@param summary table
---@param passed_overloads string[]
---@return string[]
local function list_warnings(reducer, summary, passed_overloads)
  local list = json.array(passed_overloads)
  local function warn(message, ...)
    list[#list + 1] = message:format(...)
  end
  reducer.requests.all.soundness:explain(summary.requests.ok, warn)
  reducer.warnings:describe(summary, reducer.requests.all.sources.estimate or 0, warn)
  local gap = reducer.load:unmeasured_gap()
  if gap then
    warn(
      "The unmeasured stage %s lies within duration_s, and lowers every rate: read the figures by stage.",
      gap
    )
  end
  local capped = next(reducer.requests.capped) and reducer.requests.capped or reducer.events.capped
  if next(capped) then
    warn(
      "Figures by tag keep the first %d values of a tag and %d in all; some of %s are only in the totals.",
      groups.MAX_VALUES_PER_TAG,
      groups.MAX_GROUPS,
      table.concat(text.sorted_keys(capped), ", ")
    )
  end
  if reducer.events.all.dropped_names then
    warn("Only the first %d names of recorded or scraped values have figures.", event_tally.MAX_NAMES)
  end
  return lists.append(list, reducer.notes)
end

---Behind a cap, a late request makes those after it wait for a slot, which passes for the server's doing.
---@param summary table
---@return boolean
local function is_clients_backlog(summary)
  for _, finding in ipairs(summary.verdict.findings) do
    local slowest = finding.cause == "lag" and summary.metrics.e2el_due_ms
    if slowest and summary.requests.unsent == 0 then return summary.client.lag_ms.max > slowest.max / 4 end
  end
  return false
end

---@param reducer Reducer
---@param summary table
local function add_judgements(reducer, summary)
  local reason, passed_overloads = reducer.overload:describe()
  -- At the limit of requests in flight the backlog stops growing only because arrivals are dropped.
  if not reason and summary.requests.unsent > 0 and summary.complete then
    reason = ("%s could not be sent, because too many were already open."):format(
      format.plural(summary.requests.unsent, "request")
    )
  end
  summary.verdict = verdict.judge(summary, reducer.faults:describe())
  if is_clients_backlog(summary) then reason = nil end
  summary.overloaded, summary.overload_reason = reason ~= nil, reason
  summary.thresholds = thresholds.judge(reducer.thresholds, summary, reducer.run.baseline_figures)
  summary.warnings = list_warnings(reducer, summary, passed_overloads)
end

---@param reducer Reducer
---@return table summary
function M.build(reducer)
  local run, all = reducer.run, reducer.requests.all
  local summary = summary_shape(describe_group(reducer, {}, all, reducer.events.all))
  local ending = reducer.ending or { complete = false, reason = "the run has no end mark" }
  summary.format, summary.name, summary.mock = FORMAT, run.name, run.mock == true
  summary.complete = ending.complete
  summary.incomplete_reason = not ending.complete and (ending.reason or "the run ended early") or nil
  local server = run.server or {}
  summary.server_startup_s, summary.server_failure = server.startup_s, server.failure
  summary.complete = summary.complete and not server.failure
  summary.start_s = summary.duration_s and all.first_due_s
  summary.tokens.input_drift = reducer.warnings:input_drift()
  summary.load = reducer.load:describe(run.shard and run.shard.count or 1)
  summary.steady = reducer.load:steady(all, summary.metrics.e2el_ms)
  summary.peak_concurrency = reducer.load.in_flight:peak()
  summary.error_causes = reducer.errors:describe()
  summary.session_failures = reducer.session_failures:describe()
  summary.by_tag, summary.selections = describe_tags(reducer), describe_selections(reducer)
  summary.client = reducer.client:describe(reducer.percents, all.first_due_s, summary.duration_s)
  summary.targets, summary.workload_hash = reducer.targets, run.workload_hash
  summary.baseline = describe_baseline(summary, run)
  cost.add(summary, run.scenario or {})
  summary.energy = reducer.energy:describe(summary)
  local gpus, rates = run.scenario and run.scenario.gpus, summary.throughput
  summary.gpus, summary.output_tokens_per_s_per_gpu = gpus, numbers.ratio(rates.output_tokens_per_s, gpus)
  summary.total_tokens_per_s_per_gpu = numbers.ratio(rates.total_tokens_per_s, gpus)
  add_judgements(reducer, summary)
  return summary
end

return M
