-- Words the live view: a panel for a terminal, one line for a log. A line is a list of { text, style }.
local causes = require("benchlua.metrics.causes")
local format = require("benchlua.metrics.format")
local lists = require("benchlua.util.lists")
local soundness = require("benchlua.metrics.soundness")
local stopwatches = require("benchlua.record.stopwatches")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local TREND_COLUMN = 50
local LATE_MS, STALL_MS = 50, 100 -- the verdict's limits

local GLYPHS = {
  [true] = { done = "━", rest = "─", levels = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" } },
  [false] = { done = "#", rest = "-", levels = { "_", ".", "-", "=", "*", "#" } },
}

---@alias report.Line { [1]: string, [2]: string? }[]

---@param seconds number
---@return string
local function clock(seconds)
  local whole = math.floor(math.max(seconds, 0))
  if whole < 3600 then return ("%d:%02d"):format(whole / 60, whole % 60) end
  return ("%d:%02d:%02d"):format(whole / 3600, whole / 60 % 60, whole % 60)
end

---Levels count from zero, so that a steady figure looks steady.
---@param trend (number|false)[]
---@param width integer
---@param levels string[]
---@return string
local function trend_line(trend, width, levels)
  local first, top, marks = math.max(#trend - width + 1, 1), 0, {}
  for i = first, #trend do
    top = math.max(top, trend[i] or 0)
  end
  for i = first, #trend do
    local level = trend[i] and top > 0 and math.floor(trend[i] / top * (#levels - 2) + 1.5) or 1
    marks[#marks + 1] = trend[i] and levels[level] or " "
  end
  return table.concat(marks)
end

---@param recent report.Recent
---@return string stage such as "warm-up" or "spike"; empty if there is nothing to say
---@return number? asked_per_s
local function present_stage(recent)
  local names, asked = {}, 0
  for _, workload in ipairs(text.sorted_keys(recent.stages)) do
    local stage = recent.stages[workload]
    local name = stage.name or ""
    if name == "default" or name == "measure" or name == "warmup" then name = "" end
    if stage.phase == "warmup" then name = name == "" and "warm-up" or name .. " (unmeasured)" end
    names[#names + 1] = name ~= "" and name or nil
    asked = asked and stage.rate and asked + stage.rate
  end
  return table.concat(lists.unique(names), ", "), asked ~= 0 and asked or nil
end

---@param recent report.Recent
---@param run table
---@return string
local function rate_words(recent, run)
  local _, asked = present_stage(recent)
  local sent = format.figure(recent.window.sent_per_s, "/s") .. " sent"
  if not asked then return sent end
  asked = asked / (run.shard and run.shard.count or 1)
  for _, workload in pairs(run.scenario and run.scenario.workloads or {}) do
    if workload.session then return ("%s, %s sessions/s asked"):format(sent, format.number(asked)) end
  end
  return ("%s, %s asked"):format(sent, format.figure(asked, "/s"))
end

---@param recent report.Recent
---@return string? share
---@return string time
local function progress_words(recent)
  local share, left_s = recent:completion()
  local time = clock(recent.progress.now_s)
  if share == 1 then
    time = time .. ", finishing"
  elseif left_s then
    time = ("%s, %s left"):format(time, clock(math.ceil(left_s)))
  end
  return share and ("%d%%"):format(share * 100), time
end

---@param recent report.Recent
---@return string? trouble
local function client_trouble(recent)
  if recent.client and (recent.client.loop_gap_max_ms or 0) > STALL_MS then return "stalled" end
  return (recent.window.lag[2] or 0) > LATE_MS and "sending late" or nil
end

---@param recent report.Recent
---@return string? such as "tpot and itl are unsound (buffering)"
local function unsound_words(recent)
  local names, reason = {}, nil
  for _, name in ipairs({ "ttft", "tpot", "itl", "e2el" }) do
    local unsound = recent.soundness:of(name, recent.ok)
    if unsound then
      names[#names + 1], reason = name, unsound.reason
    end
  end
  return reason and ("%s unsound (%s)"):format(soundness.subject(names), (reason:gsub("_", " ")))
end

---A run that counts something else speaks of tokens only once a reply has had some.
---@param recent report.Recent
---@param run table
---@return string? tokens their rate
---@return string? amounts the rates of its quantities
local function output_words(recent, run)
  local declared, rates = {}, {}
  for _, target in pairs(run.scenario and run.scenario.targets or {}) do
    declared = tables.union(declared, target.quantities or {})
  end
  for i, name in ipairs(text.sorted_keys(declared)) do
    rates[i] = ("%s %s/s"):format(format.number(recent.window.amounts_per_s[name] or 0), name)
  end
  local tokens = (recent.has_tokens or not rates[1])
    and format.figure(recent.window.tokens_per_s or 0, "tokens/s")
  return tokens or nil, rates[1] and table.concat(rates, ", ")
end

---@param cause Cause
---@return string
local function cause_words(cause)
  return ("%s: %s"):format(causes.words(cause))
end

---@param label string
---@return table
local function heading(label)
  return { ("%-10s"):format(label), "dim" }
end

---@param recent report.Recent
---@param width integer
---@param glyphs table
---@return report.Line
local function progress_line(recent, width, glyphs)
  local percent, time = progress_words(recent)
  if not percent then return { heading("time"), { time } } end
  local length = math.max(math.min(TREND_COLUMN - 1, width - 28), 5)
  local done = math.floor(recent:completion() * length)
  return {
    { glyphs.done:rep(done), "accent" },
    { glyphs.rest:rep(length - done), "dim" },
    { " " .. percent, "bold" },
    { "  " .. time },
  }
end

---@param recent report.Recent
---@return report.Line
local function requests_line(recent)
  local backlog = recent.progress.backlog
  return {
    heading("requests"),
    { text.thousands(recent.ok) .. " ok, " },
    { text.thousands(recent.failed) .. " failed", recent.failed > 0 and "bad" or nil },
    { ", " .. text.thousands(recent.progress.in_flight) .. " in flight" },
    { backlog > 0 and ", " .. text.thousands(backlog) .. " waiting" or "", "warn" },
  }
end

---@param recent report.Recent
---@return report.Line?
local function server_line(recent)
  local parts = {}
  for _, entry in ipairs({
    { "queue_length", "queue %s", format.count },
    { "kv_cache_usage", "KV cache %s", format.share },
    { "cache_hit_rate", "cache hits %s", format.share },
    { "gpu_power_w", "GPU %s W", format.number },
  }) do
    local value = recent.server[entry[1]]
    parts[#parts + 1] = value and entry[2]:format(entry[3](value)) or nil
  end
  return #parts > 0 and { heading("server"), { table.concat(parts, ", ") } } or nil
end

---@param recent report.Recent
---@return report.Line
local function client_line(recent)
  local client, trouble = recent.client or {}, client_trouble(recent)
  local details = ("  lag p99 %s, pause %s, CPU %s, %s MB"):format(
    format.figure(recent.window.lag[2], "ms"),
    format.figure(client.loop_gap_max_ms, "ms"),
    client.cpu_share and ("%.0f%%"):format(client.cpu_share * 100) or "-",
    client.rss_mb and ("%.0f"):format(client.rss_mb) or "-"
  )
  return { heading("client"), { trouble or "keeping up", trouble and "bad" or "good" }, { details, "dim" } }
end

local lines = { cause = cause_words }

---@param recent report.Recent
---@param run table
---@param width integer columns to fill at most
---@param unicode boolean
---@return report.Line[]
function lines.panel(recent, run, width, unicode)
  local glyphs, window, stage = GLYPHS[unicode], recent.window, present_stage(recent)
  local panel = {
    {
      { run.name or "run", "bold" },
      { run.mock and "  simulated server" or "", "dim" },
      { "  " .. stage, "warn" },
    },
    progress_line(recent, width, glyphs),
    requests_line(recent),
  }
  local function trending(label, words, trend)
    local marks = trend_line(trend, width - TREND_COLUMN, glyphs.levels)
    panel[#panel + 1] =
      { heading(label), { ("%-" .. TREND_COLUMN - 11 .. "s "):format(words) }, { marks, "accent" } }
  end
  local function latency(label, name)
    local unit = name == "rtf" and "" or "ms"
    local words = ("p50 %-10s p99 %s"):format(
      format.figure(window[name][1], unit),
      format.figure(window[name][2], unit)
    )
    trending(label, words, recent.trends[name])
  end
  trending("rate", rate_words(recent, run), recent.trends.sent)
  local tokens, amounts = output_words(recent, run)
  if tokens then trending("output", tokens, recent.trends.tokens) end
  if amounts then trending(tokens and "" or "output", amounts, recent.trends.amounts) end
  for _, name in ipairs(stopwatches.NAMES) do
    if window[name][1] then latency(name:match("^%l+"), name) end
  end
  latency("TTFT", "ttft")
  latency("ITL", "itl")
  latency("E2EL", "e2el")
  if window.rtf[1] then latency("RTF", "rtf") end
  if window.underrun[1] then latency("underrun", "underrun") end
  local unsound = unsound_words(recent)
  panel[#panel + 1] = unsound and { heading("warning"), { unsound, "warn" } }
  panel[#panel + 1] = server_line(recent)
  panel[#panel + 1] = client_line(recent)
  for _, cause in ipairs(recent.latest_causes) do
    panel[#panel + 1] =
      { heading("error"), { text.thousands(cause.count) .. " x ", "bad" }, { cause_words(cause) } }
  end
  return panel
end

---@param recent report.Recent
---@param run table
---@return string
function lines.plain(recent, run)
  local window, progress, stage = recent.window, recent.progress, present_stage(recent)
  local percent, time = progress_words(recent)
  local counts = ("%d ok, %d failed, %d in flight"):format(recent.ok, recent.failed, progress.in_flight)
  local parts = {
    (percent and percent .. " " or "") .. time .. (stage ~= "" and ", " .. stage or ""),
    counts .. (progress.backlog > 0 and (", %d waiting"):format(progress.backlog) or ""),
    rate_words(recent, run),
  }
  local tokens, amounts = output_words(recent, run)
  parts[#parts + 1] = tokens
  parts[#parts + 1] = amounts
  local names = window.ttft[1] and { "ttft", window.underrun[1] and "underrun" or "itl", "rtf" }
    or { "e2el", "rtf" }
  for _, name in ipairs(lists.append({}, stopwatches.NAMES, names)) do
    local p50, p99, unit = window[name][1], window[name][2], name == "rtf" and "" or "ms"
    local label = (name == "underrun" or stopwatches.NUMBERS[name]) and name or name:upper()
    parts[#parts + 1] = p50
        and ("%s p50 %s, p99 %s"):format(label, format.figure(p50, unit), format.figure(p99, unit))
      or nil
  end
  parts[#parts + 1] = unsound_words(recent)
  local trouble = client_trouble(recent)
  parts[#parts + 1] = trouble and "client " .. trouble
  return table.concat(parts, " | ")
end

return lines
