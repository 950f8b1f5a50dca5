-- What a WebSocket backend sends: checked, put in order of time, and described for people.
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local round = require("benchlua.record.round")
local stopwatches = require("benchlua.record.stopwatches")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local M = {}

local FIELDS = { json = true, text = true, binary = true, at = true, starts = true }
local MAX_AT_S = 1e6

---@param given bl.Message
---@param place? integer in its list
---@return WireMessage|{ place: integer }
function M.check(given, place)
  for name in pairs(type(given) == "table" and given or { [tostring(given)] = true }) do
    if not FIELDS[name] then
      errors.misuse("a message is a table such as { json = {} }, with no field `%s`", tostring(name))
    end
  end
  local bytes = given.text or given.binary or given.json ~= nil and json.encode(given.json)
  local at_s, mark = units.seconds(given.at or 0), given.starts and stopwatches.NUMBERS[given.starts]
  if type(bytes) ~= "string" then
    errors.misuse("a message needs `json`, or a string as `text` or `binary`")
  elseif not (at_s and at_s >= 0 and at_s <= MAX_AT_S) then
    errors.misuse("a message's `at` takes %s, not %s", units.TIME_HINT, tostring(given.at))
  elseif given.starts and not mark then
    local hint = text.suggest(tostring(given.starts), stopwatches.NAMES)
    errors.misuse("a message cannot start `%s`; %s", tostring(given.starts), hint)
  end
  return { bytes = bytes, binary = bytes == given.binary, at_s = at_s, mark = mark or 0, place = place or 1 }
end

---@param a table
---@param b table
---@return boolean
local function comes_first(a, b)
  return a.at_s < b.at_s or a.at_s == b.at_s and a.place < b.place
end

---@param list bl.Message[]?
---@param first_extra? table merged into the first JSON message, as the second is
---@param second_extra? table
---@return WireMessage[]
function M.check_all(list, first_extra, second_extra)
  if list ~= nil and (type(list) ~= "table" or #list == 0 and next(list)) then
    errors.misuse("`send` is a list of messages, such as { { json = {} } }")
  end
  local messages, sorted = {}, true
  local extra = (first_extra or second_extra) and tables.merge(first_extra or {}, second_extra or {})
  for i, given in ipairs(list or {}) do
    if extra and type(given) == "table" and type(given.json) == "table" then
      given, extra = tables.merge(given, { json = extra }), nil
    end
    messages[i] = M.check(given, i)
    sorted = sorted and (i == 1 or messages[i - 1].at_s <= messages[i].at_s)
  end
  if extra and next(extra) then
    errors.misuse("`extra` cannot be sent: this backend sends no `json` message")
  end
  if not sorted then table.sort(messages, comes_first) end
  return messages
end

---@param messages WireMessage[]
---@return { at_s: number, json: any, text: string?, binary_bytes: integer? }[]
function M.describe(messages)
  local described = json.array({})
  for i, message in ipairs(messages) do
    local value = not message.binary and json.decode(message.bytes) or nil
    described[i] = {
      at_s = round.seconds(message.at_s),
      json = value,
      text = not (value or message.binary) and message.bytes or nil,
      binary_bytes = message.binary and #message.bytes or nil,
    }
  end
  return described
end

return M
