-- Failures grouped by cause, each with the words of its first occurrence.
local json = require("benchlua.util.json")
local tables = require("benchlua.util.tables")

local M = {}

local MAX_CAUSES = 100

---@class Cause
---@field kind? string
---@field code? string
---@field status? integer
---@field message string
---@field tail? string
---@field count integer

---@class Causes
---@field private by_key table<string, Cause>
---@field list Cause[] in order of first occurrence
local Causes = {}
Causes.__index = Causes

---@return Causes
function M.new()
  return setmetatable({ by_key = {}, list = {} }, Causes)
end

---Messages that differ only in words with digits (sizes, ports, request ids) have one cause.
---@param message string?
---@param kind? string
---@param status? integer
---@param tail? string the last bytes of the reply
---@param code? string
---@return Cause
function Causes:add(message, kind, status, tail, code)
  message = message or "no reason given"
  local prefix = ("%s %s %s "):format(kind, code, status)
  local key = prefix
    .. message:sub(1, 200):gsub("[%w_-]+", function(word)
      return word:find("%d") and "#"
    end)
  if not self.by_key[key] and #self.list >= MAX_CAUSES then
    key, message, tail = prefix, "other messages", nil
  end
  local cause = self.by_key[key]
  if not cause then
    cause = { kind = kind, code = code, status = status, message = message, tail = tail, count = 0 }
    self.by_key[key], self.list[#self.list + 1] = cause, cause
  end
  cause.count = cause.count + 1
  return cause
end

---@param cause Cause
---@return string? kind with the status, if that says anything
---@return string message
function M.words(cause)
  local status = cause.status and cause.status > 200 and " " .. cause.status or ""
  return cause.kind and cause.kind .. status, (cause.message:gsub("^HTTP %d+:? *", ""))
end

---@return Cause[] commonest first
function Causes:describe()
  local list, order = json.array({}), {}
  for i, cause in ipairs(self.list) do
    list[i] = tables.copy(cause)
    order[list[i]] = i
  end
  table.sort(list, function(a, b)
    if a.count ~= b.count then return a.count > b.count end
    return order[a] < order[b]
  end)
  return list
end

return M
