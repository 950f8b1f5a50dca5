-- Counts the replies whose figures the evidence cannot settle, and marks the distributions that they spoil.
local catalog = require("benchlua.metrics.catalog")
local format = require("benchlua.metrics.format")
local pace = require("benchlua.record.pace")
local ratio = require("benchlua.metrics.numbers").ratio
local text = require("benchlua.util.text")

local M = {}

-- Fewer unsound samples than this cannot fill the tail that p99 looks at. Each still misses its slo.
local MAX_UNSOUND_SHARE = 0.01

---@class Unsound
---@field reason string the commonest, a key of pace.REASONS
---@field share number of successful requests

---@class Soundness
---@field private counts table<string, table<string, integer>> by figure, then by reason
local Soundness = {}
Soundness.__index = Soundness

---@return Soundness
function M.new()
  return setmetatable({ counts = {} }, Soundness)
end

---@param unsound table<string, string> a reply's reasons, by figure
function Soundness:add(unsound)
  for figure, reason in pairs(unsound) do
    local reasons = self.counts[figure] or {}
    self.counts[figure], reasons[reason] = reasons, (reasons[reason] or 0) + 1
  end
end

---@param figure string
---@param replies integer how many succeeded
---@return Unsound? nil if the figure is sound
function Soundness:of(figure, replies)
  local reasons, total, commonest = self.counts[figure] or {}, 0, nil
  for _, reason in ipairs(text.sorted_keys(reasons)) do
    total = total + reasons[reason]
    if reasons[reason] > (reasons[commonest] or 0) then commonest = reason end
  end
  if total <= MAX_UNSOUND_SHARE * replies then return nil end
  return { reason = commonest, share = ratio(total, replies) }
end

---Gives a sentence for each reason, also where a figure has no samples to be marked.
---@param replies integer how many succeeded
---@param warn fun(message: string, ...: any)
function Soundness:explain(replies, warn)
  local figures, most = {}, {}
  for _, entry in ipairs(catalog.DISTRIBUTIONS) do
    for reason, count in pairs(self.counts[entry.name] or {}) do
      figures[reason], most[reason] = figures[reason] or {}, math.max(most[reason] or 0, count)
      table.insert(figures[reason], entry.name)
    end
  end
  for _, reason in ipairs(text.sorted_keys(figures)) do
    warn(
      "%s unsound in %s of %s. %s",
      M.subject(figures[reason]),
      format.count(most[reason]),
      format.plural(replies, "successful request"),
      pace.REASONS[reason]
    )
  end
end

---@param names string[]
---@return string such as "tpot is" or "ttft, tpot and itl are"
function M.subject(names)
  if #names == 1 then return names[1] .. " is" end
  return ("%s and %s are"):format(table.concat(names, ", ", 1, #names - 1), names[#names])
end

---The figures that a summary, or one of its groups, marks as unsound; not those that follow from them.
---@param group table
---@return string[] names
---@return table<string, string> reasons by name
function M.marked(group)
  local names, reasons = {}, {}
  for _, entry in ipairs(catalog.DISTRIBUTIONS) do
    local unsound = not entry.follows and (group.metrics[entry.key] or {}).unsound
    if unsound then
      names[#names + 1], reasons[entry.name] = entry.name, unsound.reason
    end
  end
  return names, reasons
end

return M
