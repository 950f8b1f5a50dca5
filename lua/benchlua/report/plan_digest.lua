-- What a plan's summary says, in words and as a table, for the console, the page and the exports.
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local study_digest = require("benchlua.report.study_digest")
local text = require("benchlua.util.text")

local M = {}

M.TONES = { best = "good", tie = "good", slower = "plain", dropped = "plain", failed = "bad" }

---@param amount number?
---@return string such as "$10.00", "$1,250" or "$0.0042"
function M.money(amount)
  if not amount then return "-" end
  if amount >= 1000 then return "$" .. format.number(amount) end
  return (amount >= 0.1 or amount == 0) and ("$%.2f"):format(amount) or ("$%.2g"):format(amount)
end

---@param study { over: string[] }
---@param fleet { params: table<string, any> }
---@return string
function M.label(study, fleet)
  return next(fleet.params) and study_digest.label(fleet.params, study.over) or "the server"
end

---@param study table
---@return table summary of the run that shows the best plan's capacity, or else of the first
local function deciding_run(study)
  for _, point in ipairs(study.points) do
    if study.plans[1] and point.dir == study.plans[1].dir then return point.summary end
  end
  return study.points[1].summary
end

---@param study table
---@return string "requests" or "sessions": what the demand counts
function M.unit(study)
  return study.points[1] and deciding_run(study).sessions and "sessions" or "requests"
end

---@param fleet Fleet
---@return string
function M.interval(fleet)
  if not fleet.low then return "-" end
  return fleet.high and ("%s to %s"):format(format.number(fleet.low), format.number(fleet.high))
    or format.number(fleet.low) .. " or more"
end

---@param fleet Fleet one at which no rate passed
---@return string why worded to follow its name
function M.failure(fleet)
  local why = assert(fleet.why):gsub("%.$", "")
  return fleet.fails_at
      and not fleet.server_log
      and ("%s, even at %s"):format(why, format.figure(fleet.fails_at, "/s"))
    or why
end

---@param study table
---@return string? sentence
local function ties(study)
  local labels = {}
  for i, fleet in ipairs(lists.where(study.plans, "result", "tie")) do
    labels[i] = M.label(study, fleet)
  end
  return labels[1] and (" It is a tie, within the noise, with %s."):format(text.listed(labels, "; ", 3))
end

---@param study table
---@return string the answer, in one sentence; a second names any ties
function M.answer(study)
  local best = study.plans[1]
  local demand = ("%s %s/s"):format(study_digest.value(study.demand), M.unit(study))
  if not study.complete then
    local so_far = best
      and best.capacity
      and (" So far %s leads, with %s/s a replica."):format(
        M.label(study, best),
        format.number(best.capacity)
      )
    return ("Unfinished, so there is no plan for %s yet.%s"):format(demand, so_far or "")
  elseif not best.capacity then
    return ("There is no plan for %s, as no rate passed: %s %s."):format(
      demand,
      M.label(study, best),
      M.failure(best)
    )
  end
  local parts = lists.present(
    format.plural(best.replicas, "replica")
      .. (best.gpus and (" (%s)"):format(format.plural(best.gpus, "GPU")) or ""),
    best.cost_per_hour and M.money(best.cost_per_hour) .. " an hour",
    best.cost_per_m_output and M.money(best.cost_per_m_output) .. " a million output tokens"
  )
  return ("For %s%s: %s/s a replica (%s), so %s.%s"):format(
    demand,
    next(best.params) and ", use " .. M.label(study, best) or "",
    format.number(best.capacity),
    M.interval(best),
    table.concat(parts, ", "),
    ties(study) or ""
  )
end

---@param study table
---@param best Fleet
---@return string
local function headroom(study, best)
  local after_loss = (best.replicas - 1) * best.low
  return ("Headroom is %s: at the low end of the interval, the fleet serves %s/s. With one replica down, %s."):format(
    format.share(best.headroom),
    format.number(best.replicas * best.low),
    after_loss >= study.demand and "it still meets the demand" or "it falls short of the demand"
  )
end

---@param study table
---@param slo? string such as "ttft 500 ms"
---@return string[] sentences on what the best plan rests on
function M.assumptions(study, slo)
  local best = study.plans[1]
  if not (best and best.capacity and study.complete) then return {} end
  local summary, limits = deciding_run(study), {}
  for i, result in ipairs(summary.thresholds) do
    local share = slo and result.text:match("^slo_attainment >= (.*%%)$")
    limits[i] = share and ("%s of requests within the SLO (%s)"):format(share, slo) or result.text
  end
  local function mean(key)
    return format.count(math.floor(((summary.metrics[key] or {}).mean or 0) + 0.5))
  end
  local joules = best.joules_per_output_token
  return lists.present(
    headroom(study, best),
    ("Capacity is the highest rate that a replica kept up with, with under 1%% errors%s."):format(
      limits[1] and " and " .. table.concat(limits, " and ")
        or ". No latency was limited: give --slo ttft=500ms,tpot=50ms, or your own"
    ),
    ("The demand is your peak, and its traffic is like the test's: %s input and %s output tokens a request, on average."):format(
      mean("input_tokens"),
      mean("output_tokens")
    ),
    "A balancer spreads the load evenly, and the replicas share no GPU or other bottleneck.",
    best.high
      and "A rate above what the server served at its limit does not count, even if a short run passed it.",
    best.high
      and best.high > (best.fails_at or math.huge)
      and "The interval reaches past a rate that failed, as one run can fail by chance.",
    not best.high and "No limit was found, so the capacity may be far higher.",
    best.cost_per_m_output and "The cost of tokens holds while the fleet serves the whole demand.",
    joules
      and ("At its capacity a replica's GPUs use %s J for each output token."):format(format.number(joules))
  )
end

-- stylua: ignore
local COLUMNS = {
  { "capacity", "Rate/s", format.number },
  { "low", "Interval" },
  { "replicas", "Replicas", format.count },
  { "gpus", "GPUs", format.count },
  { "cost_per_hour", "An hour", M.money },
  { "cost_per_m_output", "$/million out", M.money },
  { "joules_per_output_token", "J/token", format.number },
}

---@param study table
---@return report.Table the settings, the best first
function M.table(study)
  local head, rows = { { "Setting", align = "prose" } }, {}
  for i, fleet in ipairs(study.plans) do
    rows[i] = { { M.label(study, fleet), link = fleet.dir and fleet.dir .. "/report.html" } }
  end
  for _, column in ipairs(COLUMNS) do
    local key, title, shown = unpack(column)
    if study.plans[1] and study.plans[1][key] then
      head[#head + 1] = { title }
      for i, fleet in ipairs(study.plans) do
        rows[i][#head] =
          { shown and shown(fleet[key]) or M.interval(fleet), figure = ("%s|%d"):format(key, i) }
      end
    end
  end
  head[#head + 1] = { "Result" }
  for i, fleet in ipairs(study.plans) do
    rows[i][#head] = { fleet.result, tone = M.TONES[fleet.result] }
  end
  return { head = head, rows = rows }
end

return M
