-- Failed requests grouped by cause, in bounded memory.
local MAX_CAUSES = 40
local MAX_MESSAGE_BYTES = 400

local text = require("benchlua.util.text")

---@class report.Cause
---@field kind string
---@field status? integer
---@field message string the words of the first such failure
---@field count integer
---@field first_s number

---@class report.Causes
---@field list report.Cause[] in order of first appearance
---@field private by_key table<string, report.Cause>
local Causes = {}
Causes.__index = Causes

---@param record table a failed or unsent request
---@return report.Cause cause
function Causes:add(record)
  local problem = record.error or {}
  local kind = record.unsent and "unsent" or tostring(problem.kind or "unknown")
  local message, status = tostring(problem.message or ""), record.status
  -- Messages that differ only in an id, a size or a time have one cause.
  local key = kind .. " " .. tostring(status) .. " " .. message:sub(1, 120):gsub("%x*%d%x*", "#")
  if not self.by_key[key] and #self.list >= MAX_CAUSES then
    key, message, status = kind, "(various other messages)", nil
  end
  local cause = self.by_key[key]
  if not cause then
    message = text.clip(message, MAX_MESSAGE_BYTES)
    cause = { kind = kind, status = status, message = message, count = 0, first_s = record.end_s }
    self.by_key[key], self.list[#self.list + 1] = cause, cause
  end
  cause.count = cause.count + 1
  return cause
end

---@return report.Cause[] causes the most frequent first
function Causes:ranked()
  local ranked, position = {}, {}
  for i, cause in ipairs(self.list) do
    ranked[i], position[cause] = cause, i
  end
  table.sort(ranked, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return position[a] < position[b]
  end)
  return ranked
end

local causes = {}

---@return report.Causes
function causes.new() return setmetatable({ list = {}, by_key = {} }, Causes) end

return causes
