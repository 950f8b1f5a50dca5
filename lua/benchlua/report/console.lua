-- A run's summary for a terminal of 80 columns. The result comes first, and the thresholds last,
-- nearest the prompt.
local cause_words = require("benchlua.metrics.causes").words
local digest = require("benchlua.report.digest")
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local lists = require("benchlua.util.lists")
local soundness = require("benchlua.metrics.soundness")
local tables = require("benchlua.report.console_tables")
local text = require("benchlua.util.text")
local totals = require("benchlua.report.console_totals")
local why = require("benchlua.report.why")

local M = {}

local line, said = layout.line, layout.labelled

local MAX_CAUSES = 8

---@param summary table
---@param run table
---@return string
local function heading(summary, run)
  local shards = run.shards and format.plural(run.shards.count, "shard")
    or run.shard and ("shard %d of %d alone"):format(run.shard.index, run.shard.count)
  local lines = { line("Run"):add(summary.name, "%s", summary.name):add(shards, "%s", shards) }
  lines[1]:add(summary.mock, "on the MOCK: these are no real model's figures")
  local targets = run.scenario and run.scenario.targets or {}
  for i, name in ipairs(text.sorted_keys(targets)) do
    local target, found = targets[name], summary.targets and summary.targets[name] or {}
    local model = found.model or target.model
    lines[i + 1] = line(i == 1 and "Target" or "")
      :add(true, "%s%s", name == "default" and "" or name .. ": ", target.url)
      :add(target.replicas, "the first of %d replicas", #(target.replicas or {}))
      :add(target.backend, "%s", target.backend)
      :add(model, "model %s", model)
      :add(
        target.addresses,
        "%s of its %d addresses",
        target.spread and "all" or "one",
        #(target.addresses or {})
      )
      :add(target.proxy, "through the proxy %s", target.proxy)
  end
  return layout.render(lines)
end

---@param title string
---@param causes Cause[]
---@return string
local function failures(title, causes)
  if #causes == 0 then return "" end
  local lines, width = { title }, #format.count(causes[1].count)
  for i = 1, math.min(#causes, MAX_CAUSES) do
    local cause = causes[i]
    local kind, message = cause_words(cause)
    local count = ("  %" .. width .. "s x "):format(format.count(cause.count))
    lines[#lines + 1] = layout.paragraph(count, (kind and kind .. ": " or "") .. text.clip(message, 400))
    if cause.tail and (cause.kind == "truncated" or cause.kind == "malformed") then
      local tail = #cause.tail > 48 and "..." .. cause.tail:sub(-48):gsub("^[\128-\191]+", "") or cause.tail
      lines[#lines + 1] = (" "):rep(#count) .. layout.fit("last bytes: " .. tail, layout.WIDTH - #count)
    end
  end
  if #causes > MAX_CAUSES then
    lines[#lines + 1] = ("  ... and %d more in summary.json"):format(#causes - MAX_CAUSES)
  end
  return table.concat(lines, "\n")
end

---@param summary table
---@return string
local function judgement(summary)
  local lines = {}
  local function say(label, sentence)
    lines[#lines + 1] = line(label):add(true, "%s", sentence)
  end
  for _, warning in ipairs(summary.warnings) do
    say("Warning", warning)
  end
  local function add_p99(parts, samples, name)
    return parts:add(samples, "%s %s", name, format.figure((samples or {}).p99, "ms"))
  end
  local client = add_p99(line("Client"), summary.client.lag_ms, "at p99: send lag")
  add_p99(client, summary.client.message_lag_ms, "message lag")
  lines[#lines + 1] = add_p99(client, summary.client.stamp_error_ms, "timing error at most")
  if not summary.complete then say("PARTIAL", summary.incomplete_reason) end
  if summary.overloaded then
    say("OVERLOADED", summary.overload_reason)
    say(
      "",
      "The server cannot hold this rate, and its latencies depend on how long the run is. Lower the rate."
    )
  end
  local unsound = soundness.marked(summary)
  if unsound[1] then
    say("UNSOUND", soundness.subject(unsound) .. " not to be relied on, and can pass no threshold or slo")
  end
  say(
    "Verdict",
    summary.verdict.valid and "VALID: the client did not distort these figures"
      or "INVALID: the client distorted these figures"
  )
  for _, finding in ipairs(summary.verdict.findings) do
    say("  cause", finding.message)
  end
  for _, hint in ipairs(lists.unique(lists.pluck(summary.verdict.findings, "cure"))) do
    say("  hint", hint)
  end
  return layout.render(lines)
end

---@param summary table
---@param most integer causes to tell in full
---@return string
local function causes_of_slowness(summary, most)
  local lines = {}
  for i, sentence in ipairs(why.slo_misses(summary)) do
    lines[i] = said(i == 1 and "SLO" or "", sentence)
  end
  for i, entry in ipairs(summary.why or {}) do
    local evidence = i <= most and entry.evidence or ""
    lines[#lines + 1] = said(i == 1 and "Why slow" or "  also", why.heading(entry) .. " " .. evidence)
    lines[#lines + 1] = i <= most and said("  try", entry.advice) or nil
  end
  return table.concat(lines, "\n")
end

---The first line, which warns of whatever below it would change how it is read.
---@param summary table
---@return string
local function answer(summary)
  local result, status = why.result(summary), digest.status(summary)
  if not result then return "" end
  local failed = summary.requests.failed > 0
    and (" %s of requests failed."):format(format.share(summary.error_rate))
  local caveat = status.reasons[1] and status.title .. ". "
  return said("Result", (caveat or "") .. result .. (failed or "")) .. "\n"
end

---What `benchlua explain` prints.
---@param summary table
---@param run table run.json
---@return string
function M.explanation(summary, run)
  local engine, result, status = why.engine(summary), why.result(summary), digest.status(summary)
  local lead = lists.present(
    said("Load", why.load(summary, run)),
    result and said("Result", result),
    engine and said("Engine", engine)
  )
  local notes = lists.present(
    result and not summary.why[1] and said("Why slow", "Nothing stands out in this run."),
    (status.reasons[1] or not result)
      and said("Note", status.title .. ". " .. table.concat(status.reasons, " "))
  )
  local causes = causes_of_slowness(summary, math.huge)
  return layout.page({ heading(summary, run), table.concat(lead, "\n"), causes, table.concat(notes, "\n") })
end

---@param summary table
---@param run table run.json
---@return string
function M.summary(summary, run)
  return layout.page({
    answer(summary) .. heading(summary, run),
    totals.render(summary),
    tables.latencies(summary),
    tables.quantities(summary),
    tables.by_tag(summary),
    tables.values("Other figures", summary.custom),
    tables.baseline(summary),
    failures("Errors", summary.error_causes),
    failures("Failed sessions", summary.session_failures),
    causes_of_slowness(summary, 1),
    judgement(summary),
    tables.thresholds(summary.thresholds),
  })
end

return M
