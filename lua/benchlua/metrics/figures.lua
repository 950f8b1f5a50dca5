-- Figures by name, as thresholds, charts and comparisons spell them: `ttft{stage=spike}.p99`.
local catalog = require("benchlua.metrics.catalog")
local distribution = require("benchlua.metrics.distribution")
local lists = require("benchlua.util.lists")
local pace = require("benchlua.record.pace")
local server_figures = require("benchlua.metrics.server_figures")
local text = require("benchlua.util.text")

local M = { DISTRIBUTIONS = catalog.DISTRIBUTIONS, SCALARS = catalog.SCALARS }

---@class Figure
---@field name string in its one spelling: tags sorted, aliases resolved
---@field base string the name without tags and statistic
---@field path string[] its place in a summary, or in the group that `tags` select
---@field stat? string "mean", "p99", ...
---@field percent? number
---@field tags? table<string, string>
---@field selector? string the tags as "a=1,b=2"
---@field unit string
---@field better? "lower"|"higher"
---@field definition string
---@field spelled_in_ms? boolean it was written `ttft_ms`, so a bare number beside it is milliseconds

local MOMENTS = { count = true, mean = true, std = true, min = true, max = true, sum = true }
local STAT_ALIASES = { median = "p50", avg = "mean" }
local OPEN_SECTIONS = {
  custom = "A value that the scenario recorded.",
  server = "A value scraped from the server during measurement.",
}

local by_spelling, names = catalog.by_spelling, catalog.names

---@param tags table<string, string>
---@return string
local function selector_of(tags)
  local parts = {}
  for i, key in ipairs(text.sorted_keys(tags)) do
    parts[i] = key .. "=" .. tags[key]
  end
  return table.concat(parts, ",")
end

---@param inside string what stands between the braces
---@return table<string, string>? tags
---@return string? why
local function parse_tags(inside)
  local tags = {}
  for part in (inside .. ","):gmatch("([^,]*),") do
    local key, value = part:match("^%s*([^=%s]+)%s*=%s*(%S.-)%s*$")
    if not key then return nil, "tags are written {key=value,key=value}" end
    if tags[key] then return nil, ("the tag %s is given twice"):format(key) end
    tags[key] = value:match('^"(.*)"$') or value:match("^'(.*)'$") or value
  end
  return tags
end

---@param name string
---@return string base
---@return string? stat
---@return number? percent
local function split_stat(name)
  local base, digits = name:match("^(.+)%.p(%d+%.?%d*)$")
  if base then return base, distribution.key(tonumber(digits) or 0), tonumber(digits) end
  local word
  base, word = name:match("^(.+)%.(%a+)$")
  if STAT_ALIASES[word] then return split_stat(base .. "." .. STAT_ALIASES[word]) end
  if MOMENTS[word] and not OPEN_SECTIONS[base] then return base, word end
  return name
end

---@param base string
---@return string
local function unknown(base)
  local head, rest = base:match("^(.+)%.([^.]*)$")
  if by_spelling[head] and by_spelling[head].distribution then
    return ("%s has no statistic '%s': use mean, min, max, std, sum, count or a percentile such as p99"):format(
      head,
      rest
    )
  end
  local near = text.nearest(base, names)
  local hint = near and ("did you mean %s?"):format(near)
    or "figures include ttft.p99, tpot.p50, e2el.mean, error_rate, output_tokens_per_s, custom.NAME, server.NAME"
  return ("there is no figure named %s; %s"):format(base, hint)
end

---@param base string
---@param stat string?
---@param tags table<string, string>?
---@return Figure? figure without its name
---@return string? why
local function look_up(base, stat, tags)
  local section, own_name = base:match("^(%a+)%.(.+)$")
  if OPEN_SECTIONS[section] then
    local known = section == "server" and server_figures.by_name[own_name] or {}
    return {
      base = base,
      path = { section, own_name },
      stat = stat or "mean",
      unit = known.unit == "share" and stat ~= "count" and "share" or "",
      definition = known.definition or OPEN_SECTIONS[section],
    }
  end
  local entry = by_spelling[base]
  if not entry then return nil, unknown(base) end
  if entry.distribution and not stat then
    return nil, ("%s has many samples: name one figure, such as %s.p99 or %s.mean"):format(base, base, base)
  end
  if stat and not entry.distribution then
    return nil, ("%s is one number and has no %s"):format(base, stat)
  end
  if tags and entry.whole_run then
    return nil, ("%s belongs to the whole run and takes no tags"):format(base)
  end
  return {
    base = entry.name,
    path = text.split(entry.path, "[^.]+"),
    stat = stat,
    unit = stat == "count" and "" or entry.unit,
    better = stat ~= "count" and entry.better or nil,
    definition = entry.definition,
    spelled_in_ms = base:find("_ms$") ~= nil,
  }
end

---@param name string
---@return Figure? figure
---@return string? why
function M.parse(name)
  local before, inside, after = text.trim(name):match("^([^{}]*){([^{}]*)}([^{}]*)$")
  local bare, tags = text.trim(name), nil
  if before then
    local why
    bare = before .. after
    tags, why = parse_tags(inside)
    if not tags then return nil, why end
  end
  if bare == "" or bare:find("[{}]") then
    return nil, "a figure is written like ttft.p99 or ttft{key=value}.p99"
  end
  local base, stat, percent = split_stat(bare)
  if percent and percent > 100 then
    return nil, "a percentile is at most p100; the 99.9th is written p99.9"
  end
  local figure, why = look_up(base, stat, tags)
  if not figure then return nil, why end
  figure.percent, figure.tags, figure.selector = percent, tags, tags and selector_of(tags)
  figure.name = figure.base
    .. (tags and "{" .. figure.selector .. "}" or "")
    .. (figure.stat and "." .. figure.stat or "")
  return figure
end

---@param node any
---@param path string[]
---@return any
local function descend(node, path)
  for _, key in ipairs(path) do
    if type(node) ~= "table" then return nil end
    node = node[key]
  end
  return node
end

---The part of a summary that a figure's tags select.
---@param summary table
---@param figure Figure
---@return table?
function M.group(summary, figure)
  if not figure.tags then return summary end
  local key, value = next(figure.tags)
  return descend(summary, { "selections", figure.selector })
    or (not next(figure.tags, key) and descend(summary, { "by_tag", key, value }) or nil)
end

---The distribution that a figure is a statistic of.
---@param summary table
---@param figure Figure
---@return Distribution?
function M.distribution(summary, figure)
  local found = figure.stat and descend(M.group(summary, figure), figure.path)
  return type(found) == "table" and found or nil
end

---@type table<string, Figure> a page asks for the same few names hundreds of times
local parsed_names = {}

---@param figure Figure|string
---@return Figure
local function parsed(figure)
  if type(figure) ~= "string" then return figure end
  parsed_names[figure] = parsed_names[figure] or assert(M.parse(figure))
  return parsed_names[figure]
end

---The figure as the summary states it; nil if it has no samples.
---@param summary table
---@param name Figure|string
---@return number?
function M.value(summary, name)
  local figure = parsed(name)
  local value = descend(M.group(summary, figure), figure.path)
  if figure.stat then value = descend(value, { figure.stat }) end
  if figure.stat == "count" then value = value or 0 end
  return type(value) == "number" and value or nil
end

---The figure for decisions: requests that got no answer rank as slowest, so it may be infinite.
---@param summary table
---@param name Figure|string
---@return number?
function M.ranked(summary, name)
  local figure = parsed(name)
  local value = M.value(summary, figure)
  local ranked = descend(M.distribution(summary, figure), { "ranked" })
  if not value or type(ranked) ~= "table" or figure.stat == "count" then return value end
  return tonumber(ranked[figure.stat]) or (figure.better == "higher" and value or math.huge)
end

---@param summary table
---@param name Figure|string
---@return string? why the evidence cannot settle this figure, with a hint
function M.unsound(summary, name)
  local figure = parsed(name)
  local mark = figure.stat ~= "count" and descend(M.distribution(summary, figure), { "unsound" })
  return type(mark) == "table" and (pace.REASONS[mark.reason] or tostring(mark.reason)) or nil
end

---What the ranked figure can have been without the client's noise. A valid run counts as exact.
---@param summary table
---@param name Figure|string
---@return number low
---@return number high
function M.bounds(summary, name)
  local figure = parsed(name)
  local value = summary.verdict.valid and M.ranked(summary, figure)
  if value then return value, value end
  local range = descend(summary, { "bounds", "figures", figure.name })
  if type(range) ~= "table" then return -math.huge, math.huge end
  return tonumber(range.low) or math.huge, tonumber(range.high) or math.huge
end

---Whether the client's noise cannot have moved a figure by more than 5%, or a share by more than 1 point.
---@param summary table
---@param name Figure|string
---@return boolean
function M.is_precise(summary, name)
  local figure = parsed(name)
  local value = M.ranked(summary, figure)
  if not value then return true end
  local low, high = M.bounds(summary, figure)
  local margin = figure.unit == "share" and 0.01 or 0.05 * math.abs(value)
  return low == high or value - low <= margin and high - value <= margin
end

---Parses names that are known to be right.
---@param list string[]
---@return Figure[]
function M.parse_all(list)
  return lists.map(list, parsed)
end

---What a comparison looks at when the user names nothing.
M.HEADLINE =
  { "ttft.p50", "ttft.p99", "tpot.p50", "e2el.p50", "e2el.p99", "output_tokens_per_s", "error_rate" }

return M
