-- Reads the JSON documents of a results folder, and refuses what is damaged or of a newer format.
local FORMAT = require("benchlua.record.fields").FORMAT
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local lines = require("benchlua.results.lines")
local quantities = require("benchlua.metrics.quantities")

local M = {}

local MAX_DOCUMENT_BYTES = 256 * 2 ^ 20

---A stored figure keeps its name although the backend that declared it is not loaded.
---@param document table
local function declare_quantities(document)
  local function member(value, key)
    return type(value) == "table" and type(value[key]) == "table" and value[key] or {}
  end
  local holders = { document }
  for _, target in pairs(member(document.scenario, "targets")) do
    holders[#holders + 1] = target
  end
  for _, point in ipairs(member(document, "points")) do
    holders[#holders + 1] = member(point, "summary")
  end
  for _, holder in ipairs(holders) do
    if lines.is_quantities(member(holder, "quantities")) then
      quantities.declare(member(holder, "quantities"))
    end
  end
end

---Reads run.json, summary.json or study.json.
---@param path string
---@return table? nil if there is no such file
function M.read(path)
  local info = fs.stat(path)
  if not info then return nil end
  if info.kind ~= "file" then errors.usage("%s is not a regular file", path) end
  if info.size > MAX_DOCUMENT_BYTES then errors.usage("%s is over 256 MiB, so it is not benchlua's", path) end
  local content, why = fs.read_text(path)
  if not content then errors.usage("cannot read %s: %s", path, why) end
  local document
  document, why = json.decode(content --[[@as string]])
  if type(document) ~= "table" or type(document.format) ~= "number" then
    errors.usage("%s is damaged or not benchlua's: %s", path, why or "it states no format")
  end
  if document.format > FORMAT then
    errors.usage(
      "%s has format %s, and this benchlua reads up to %d: use a newer one",
      path,
      document.format,
      FORMAT
    )
  end
  declare_quantities(document)
  return document
end

return M
