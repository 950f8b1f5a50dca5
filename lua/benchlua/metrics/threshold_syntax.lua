-- Thresholds such as "ttft.p99 < 800ms": how they are written, and whether they make sense for a scenario.
local errors = require("benchlua.util.errors")
local figures = require("benchlua.metrics.figures")
local lists = require("benchlua.util.lists")
local text = require("benchlua.util.text")
local tidy = require("benchlua.metrics.numbers").tidy

local M = {}

---The limit is `factor * baseline + amount`, in the figure's unit.
---@class Threshold
---@field text string
---@field figure Figure
---@field op string
---@field amount number
---@field factor? number absent when the limit does not name the baseline

local OPERATORS = { ["<"] = true, ["<="] = true, [">"] = true, [">="] = true, ["=="] = true }

-- For each unit of a figure, what a limit's suffix multiplies by.
local SUFFIXES = {
  ms = { [""] = 1e3, us = 1e-3, ["µs"] = 1e-3, ms = 1, s = 1e3, m = 6e4, min = 6e4, h = 3.6e6 },
  s = { [""] = 1, ms = 1e-3, s = 1, m = 60, min = 60, h = 3600 },
  share = { [""] = 1, ["%"] = 0.01 },
  ["/s"] = { [""] = 1, ["/s"] = 1, ["/min"] = 1 / 60 },
  ["tokens/s"] = { [""] = 1, ["/s"] = 1, ["tokens/s"] = 1, ["/min"] = 1 / 60 },
  tokens = { [""] = 1, tokens = 1 },
  [""] = { [""] = 1 },
}
-- Recorded and scraped values have no known unit. Times are seconds, as everywhere in a scenario.
local OPEN_SUFFIXES = { [""] = 1, ["%"] = 0.01, ms = 1e-3, s = 1, ["/s"] = 1 }
local EXAMPLES = { ms = "800ms", s = "60s", share = "1%", ["/s"] = "10/s" }

---@param written string
---@param figure Figure
---@return number? amount
---@return string? why
local function parse_amount(written, figure)
  local digits, suffix = written:match("^([-+]?[%d.]+[eE][-+]?%d+)%s*(.*)$")
  if not digits then
    digits, suffix = written:match("^([-+]?[%d.]+)%s*(.*)$")
  end
  local open = figure.path[1] == "custom" or figure.path[1] == "server"
  local suffixes = open and OPEN_SUFFIXES or SUFFIXES[figure.unit] or { [""] = 1, [figure.unit] = 1 }
  local number, scale = tonumber(digits), suffixes[suffix]
  if not number or not scale or math.abs(number) == math.huge then
    local example = EXAMPLES[figure.unit] or "100"
    return nil,
      ("'%s' is no limit for %s; write one like %s or 1.1 * baseline"):format(written, figure.name, example)
  end
  if number < 0 and not open then return nil, figure.name .. " is never negative" end
  if figure.unit == "ms" and suffix == "" then
    if figure.spelled_in_ms then return number end
    if number >= 100 then
      return nil, ("a bare number means seconds; write %sms, or %ss if that is meant"):format(digits, digits)
    end
  end
  if figure.unit == "share" and number * scale > 1 then
    return nil, ("%s is a share, at most 100%%; write it like 1%% or 0.01"):format(figure.name)
  end
  if figure.base:find("error_rate$") and written == "1" then
    return nil, "1 means 100%; write 1%, or 100% if that is meant"
  end
  return tidy(number * scale)
end

---@param written string
---@param figure Figure
---@return { amount: number, factor: number? }? limit
---@return string? why
local function parse_limit(written, figure)
  local before, after = written:match("^(.-)%s*baseline%s*(.*)$")
  if not before then
    local amount, why = parse_amount(written, figure)
    return amount and { amount = amount }, why
  end
  local factor = before == "" and 1 or tonumber(before:match("^([%d.]+)%s*%*$"))
  local trailing_factor, rest = after:match("^%*%s*([%d.]+)%s*(.*)$")
  if trailing_factor and before == "" then
    factor, after = tonumber(trailing_factor), rest
  end
  local sign, margin = after:match("^([-+])%s*(.+)$")
  if not factor or factor <= 0 or (after ~= "" and not sign) then
    return nil, "a limit on the baseline is written like 1.1 * baseline or baseline + 20ms"
  end
  if not sign then return { factor = factor, amount = 0 } end
  local amount, why = parse_amount(margin, figure)
  return amount and { factor = factor, amount = sign == "-" and -amount or amount }, why
end

---@param written any
---@return Threshold? threshold
---@return string? why
local function parse(written)
  if type(written) ~= "string" then return nil, 'a threshold is a string, like "ttft.p99 < 800ms"' end
  -- The operator is looked for after the tags, whose values may hold any sign.
  local tags_end = written:match("^[^<>=]*%b{}()") or 1
  local at, op, limit_text = written:match("^[^<>=!~]*()([<>=!~]+)%s*(.-)%s*$", tags_end)
  if not OPERATORS[op] then
    return nil, 'write a figure, one of < <= > >= ==, and a limit, like "ttft.p99 < 800ms"'
  end
  local figure, why = figures.parse(written:sub(1, at - 1))
  if not figure then return nil, why end
  local limit
  limit, why = parse_limit(limit_text, figure)
  if not limit then return nil, why end
  return { text = written, figure = figure, op = op, amount = limit.amount, factor = limit.factor }
end

---@param written any
---@param why string?
local function refuse(written, why)
  errors.usage('threshold "%s": %s', tostring(written), why)
end

---@param texts string[]?
---@return Threshold[]
function M.parse_all(texts)
  local thresholds = {}
  for i, written in ipairs(texts or {}) do
    local threshold, why = parse(written)
    thresholds[i] = threshold or refuse(written, why)
  end
  return thresholds
end

---Items may carry any tag, so only what is known to be wrong is refused.
---@param tags table<string, string>
---@param known table<string, string[]>
---@return string? why
local function tag_mistake(tags, known)
  for _, key in ipairs(text.sorted_keys(tags)) do
    local value, values = tags[key], known[key]
    if values and #values > 0 and not lists.contains(values, value) then
      return ("there is no %s named %s; the scenario measures %s"):format(
        key,
        value,
        table.concat(values, ", ")
      )
    end
    local near = not values and text.nearest(key, text.sorted_keys(known))
    if near and lists.contains(known[near], value) then return ("did you mean %s=%s?"):format(near, value) end
  end
  return nil
end

---@class ThresholdContext
---@field tags? table<string, string[]> the values of the automatic tags
---@field has_baseline? boolean
---@field has_slo? boolean
---@field has_gpus? boolean
---@field has_cost? boolean
---@field has_sessions? boolean

---@param threshold Threshold
---@param context ThresholdContext
---@return string? why
local function nonsense(threshold, context)
  local figure = threshold.figure
  if threshold.factor and not context.has_baseline then
    return "it names the baseline; give an earlier run with --baseline DIR"
  end
  if not threshold.factor and figure.better then
    local fails_at_zero = threshold.op == "<" and threshold.amount == 0
    local fails_at_all = threshold.op == ">" and threshold.amount == 1 and figure.unit == "share"
    if fails_at_zero or fails_at_all then return ("it can never pass; use %s="):format(threshold.op) end
  end
  local needs_slo = figure.base:find("goodput_per_s$") or figure.base == "slo_attainment"
  if needs_slo and context.has_slo == false then
    return figure.base .. ' needs an slo in the scenario, like slo = { ttft = "500ms" }'
  end
  if figure.base:find("^cost") and context.has_cost == false then
    return figure.base .. " needs cost_per_hour in the scenario, or target.prices"
  end
  if figure.base:find("_per_gpu$") and context.has_gpus == false then
    return figure.base .. " needs --gpus, or gpus in the scenario"
  end
  if figure.base:find("^session") and context.has_sessions == false then
    return figure.base .. " needs a session in the scenario"
  end
  return figure.tags and tag_mistake(figure.tags, context.tags or {})
end

---Raises a usage error for the first threshold that makes no sense.
---@param texts string[]?
---@param context ThresholdContext
function M.check(texts, context)
  for _, threshold in ipairs(M.parse_all(texts)) do
    local why = nonsense(threshold, context)
    if why then refuse(threshold.text, why) end
  end
end

return M
