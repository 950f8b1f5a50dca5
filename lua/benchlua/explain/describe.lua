-- Lays out what was found as the summary's `why` and `engine`.
local advice = require("benchlua.explain.advice")
local engines = require("benchlua.explain.engine")
local evidence = require("benchlua.explain.evidence")
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")

local M = {}

-- Prompts have about one length if the longest is at most this many times the shortest.
local ALIKE_WITHIN = 1.5

local why_shape = json.shape({ "cause", "figure", "share", "evidence", "advice" })
local engine_shape =
  json.shape({ "step_ms", "step_ms_per_stream", "prefill_ms_per_token", "max_running", "preemptions" })

---@param value number?
---@return number?
local function rounded(value)
  return value and tonumber(("%.4g"):format(value))
end

---@param summary table
---@param name string such as "ttft"
---@param workload string
---@param statistic string
---@return string
local function figure_name(summary, name, workload, statistic)
  local named = (summary.by_tag.workload or {})[workload] and workload:find("^[%w_.-]+$")
  local streams = summary.metrics.ttft_ms or not summary.metrics.e2el_ms
  name = streams and name or name:gsub("^ttft", "e2el")
  return ("%s%s.%s"):format(name, named and ("{workload=%s}"):format(workload) or "", statistic)
end

---@param cause string
---@param case? string
---@param engine explain.Engine
---@param summary table
---@param context explain.Context
---@return string
local function advice_for(cause, case, engine, summary, context)
  local backend = (context.targets[engine.target] or {}).backend or false
  local owner = ((summary.targets or {})[engine.target] or {}).owner or false
  return advice.words(cause, case, summary.mock and "mock", owner, backend)
end

---@param finding explain.Finding
---@param summary table
---@param context explain.Context
---@param facts table<string, number>
---@return table
function M.finding(finding, summary, context, facts)
  local account, engine = finding.account, finding.account.engine
  local some = account.noticed > 0 and account.figure ~= "tpot"
  local count = some and account.noticed or account.requests
  local sampled = engine.sample.width and "sampled " or ""
  local workload = summary.by_tag.workload and account.workload .. " " or ""
  local of = count < account.requests and format.count(count) .. " of " or count > 1 and "all " or ""
  local words, case = evidence.BY_CAUSE[finding.cause]({
    account = account,
    engine = engine,
    context = context,
    facts = facts,
    scraped = summary.server or {},
    who = of .. format.plural(account.requests, sampled .. workload .. "request"),
    mean = evidence.time((some and account.noticed_ms or account.ms) / count),
    worst = evidence.time(account.worst_ms),
  })
  local prompts = summary.metrics.input_tokens
  if finding.cause == "interference" and prompts and prompts.max <= ALIKE_WITHIN * prompts.min then
    case = case and case .. " alike" or "alike"
  end
  local group = (summary.by_tag.workload or {})[account.workload] or summary
  local gaps = account.figure == "itl" and group.metrics.itl_ms
  local rare = gaps and gaps.p99 < engines.stall_ms(engine)
  local statistic = rare and "max"
    or (gaps or finding.cause == "replica" or count <= account.requests / 2) and "p99"
    or "p50"
  return why_shape({
    cause = finding.cause,
    figure = figure_name(summary, account.figure, account.workload, statistic),
    share = math.floor(finding.share * 1000 + 0.5) / 1000,
    evidence = words:gsub("^all ", "All "):gsub("%. all ", ". All "),
    advice = advice_for(finding.cause, case, engine, summary, context),
  })
end

---Requests that were sent late came in bursts, so a queue or a stall at the server may be of our own making.
---@param summary table with its causes
---@param context explain.Context
---@return table? the one cause of such a run
function M.own_fault(summary, context)
  local client, named = summary.client, false
  for _, entry in ipairs(summary.why) do
    named = named or entry.cause == "client" and not entry.figure:find("_due")
  end
  if not (context.distorted and (named or context.held_back)) then return nil end
  local late_ms = math.max((client.lag_ms or {}).max or 0, (client.stamp_error_ms or {}).max or 0)
  local what = context.held_back and "The script fell behind, and no request was started for %s."
    or "The client sent or read up to %s late."
  return why_shape({
    cause = "client",
    figure = figure_name(summary, "ttft_due", "", "p99"),
    evidence = what:format(evidence.time(context.held_back and client.held_ms or late_ms))
      .. " The server did not get the load that was asked for, so this run does not show what slows it.",
    advice = advice.words("client"),
  })
end

---Behind a queue, the records may not show what a prefill costs. A cache that failed is named all the same.
---@param summary table with its other causes
---@param context explain.Context
---@param engine explain.Engine the busiest
---@return table? without a share
function M.untimed_cache_miss(summary, context, engine)
  local first = summary.why[1]
  local queued = first and (first.cause == "queue" or first.cause == "preemption")
  if not (context.cache_rates and queued) then return nil end
  for _, entry in ipairs(summary.why) do
    if entry.cause == "cache_miss" then return nil end
  end
  return why_shape({
    cause = "cache_miss",
    figure = first.figure,
    evidence = evidence.lost_hits(context.cache_rates)
      .. " The run does not show how much of the queue that caused.",
    advice = advice_for("cache_miss", context.cache_rates.hit > 0 and "on" or nil, engine, summary, context),
  })
end

---A missed SLO is slow by the user's own word, even if every request was as fast as the next.
---@param summary table
---@param context explain.Context
---@return table?
function M.steady_miss(summary, context)
  for _, miss in ipairs(summary.slo_misses) do
    if miss.limit_ms and next(context.missed[miss.workload]) then
      return why_shape({
        cause = "unknown",
        figure = figure_name(summary, miss.limit, miss.workload, "p99"),
        share = 1,
        evidence = "The SLO was missed, but the records show no queue, stall or other cause that explains it."
          .. evidence.speculation(summary.server or {}),
        advice = advice.words("unknown", "steady"),
      })
    end
  end
  return nil
end

---@param engine explain.Engine?
---@param context explain.Context
---@param summary table
---@return table
function M.engine(engine, context, summary)
  local stepped = engine and #engine.steps.to > 0
  local sure, running = engine and engine.costs.sure or {}, (summary.server or {}).running_requests
  local seen = engine and stepped and engine.pairs.lockstep and engine.preemptions or nil
  if engine and seen then
    local from = summary.start_s and 1000 * summary.start_s or 0
    local span = math.max(1000 * (summary.duration_s or 0), 1)
    seen = math.floor(seen * span / math.max(engine.sample:covered(from, from + span), 1) + 0.5)
  end
  return engine_shape({
    step_ms = rounded(sure.step_ms),
    step_ms_per_stream = rounded(sure.step_ms_per_stream),
    prefill_ms_per_token = rounded(sure.prefill_ms_per_token),
    max_running = engine and stepped and engine.running.peak or running and running.max,
    preemptions = context.preemptions or seen,
  })
end

return M
