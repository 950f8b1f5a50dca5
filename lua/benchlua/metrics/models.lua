-- Notices replies that name another model than the one asked for, as from a gateway that falls back.
local format = require("benchlua.metrics.format")
local text = require("benchlua.util.text")

local M = {}

local MAX_NAMES, MAX_SHOWN = 100, 5
-- What providers add when they resolve an alias: -2024-08-06, @20240806, -0613, -001, :latest, -v1:0.
local RELEASE_SUFFIXES =
  { "%-v%d+:%d+$", "[-:@]latest$", "%-%d%d%d%d%-%d%d%-%d%d$", "%-%d%d%-20%d%d$", "[-@]%d%d%d+$", "%.gguf$" }

---@class ModelWatch
---@field private named table<string, table<string, table<string, integer>>> replies by target, model asked, model named
---@field private count integer
local Watch = {}
Watch.__index = Watch

---@return ModelWatch
function M.new()
  return setmetatable({ named = {}, count = 0 }, Watch)
end

---@param record Record a successful one
function Watch:add(record)
  local model, target, asked =
    record.model, record.tags and record.tags.target or "", record.asked_model or ""
  if not model then return end
  local counts = self.named[target] and self.named[target][asked] or {}
  if not counts[model] then
    if self.count == MAX_NAMES then return end
    self.named[target], self.count = self.named[target] or {}, self.count + 1
    self.named[target][asked] = counts
  end
  counts[model] = (counts[model] or 0) + 1
end

---@param name string
---@return string name without its publisher, path or release date
local function family(name)
  name = name:lower():match("([^/]*)/*$")
  for _, suffix in ipairs(RELEASE_SUFFIXES) do
    name = name:gsub(suffix, "")
  end
  return name
end

---@param counts table<string, integer>
---@param asked string?
---@param warn fun(message: string, ...: any)
local function compare(counts, asked, warn)
  local names, shown = text.sorted_keys(counts), {}
  if #names == 1 and (not asked or family(names[1]) == family(asked)) then return end
  for i = 1, math.min(#names, MAX_SHOWN) do
    shown[i] = ("%s from %s"):format(format.count(counts[names[i]]), names[i])
  end
  warn(
    "%s: %s%s. %s",
    asked
        and ("The model asked for was %s, but the replies name %s"):format(
          asked,
          #names == 1 and "another" or "several"
        )
      or "The replies name several models",
    table.concat(shown, ", "),
    #names > MAX_SHOWN and ", and more" or "",
    #names == 1 and "The figures are that model's; check --model."
      or "The figures mix them: a gateway may be falling back, or replicas may differ."
  )
end

---@param targets table<string, { model: string? }>
---@param warn fun(message: string, ...: any)
function Watch:describe(targets, warn)
  for _, name in ipairs(text.sorted_keys(self.named)) do
    local target = targets[name] or targets[next(targets)] or {}
    for _, asked in ipairs(text.sorted_keys(self.named[name])) do
      compare(self.named[name][asked], asked ~= "" and asked or target.model, warn)
    end
  end
end

return M
