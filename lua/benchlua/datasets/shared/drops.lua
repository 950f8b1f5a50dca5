-- Counts the rows that a dataset leaves out, by reason, and words the messages about too few rows.
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local text = require("benchlua.util.text")

---@class Drops
---@field total integer
---@field private rows bl.Rows
---@field private reasons table<string, { count: integer, row: integer }>
local Drops = {}
Drops.__index = Drops

---@param reason string follows a count, as in "3 with an empty prompt"
---@param row integer
function Drops:add(reason, row)
  local entry = self.reasons[reason] or { count = 0, row = row }
  entry.count, entry.row = entry.count + 1, math.min(entry.row, row)
  self.reasons[reason], self.total = entry, self.total + 1
end

---@private
---@param read integer
---@return string
function Drops:describe(read)
  local parts = {}
  for i, reason in ipairs(text.sorted_keys(self.reasons)) do
    local entry = self.reasons[reason]
    local line = self.rows:where(entry.row):match(":(%d+)$")
    local place = line and "line " .. line or "row " .. entry.row
    parts[i] = ("%s %s (%s%s)"):format(
      text.thousands(entry.count),
      reason,
      entry.count > 1 and "first: " or "",
      place
    )
  end
  local counts = ("%s rows read, %s dropped"):format(text.thousands(read), text.thousands(self.total))
  return parts[1] and counts .. ": " .. table.concat(parts, ", ") or counts .. ": the file has no rows"
end

--- Stops the run if no row is left.
---@param read integer
function Drops:report(read)
  if read == self.total then errors.usage("%s: no usable row: %s", self.rows.path, self:describe(read)) end
  if self.total > 0 then log.note("%s: %s", self.rows.path, self:describe(read)) end
end

---@param usable integer
---@param asked integer?
function Drops:warn_of_repeats(usable, asked)
  log.warn_once(
    "repeats " .. self.rows.path,
    "%s has %s usable rows%s, so rows repeat; a server's prefix cache may answer repeats faster",
    self.rows.path,
    text.thousands(usable),
    asked and asked > usable and (" for %s requests"):format(text.thousands(asked)) or ""
  )
end

local M = {}

---Why a request is left out for its length, if it is.
---@param input integer
---@param output integer
---@param options { min_input_tokens: integer?, max_input_tokens: integer?, max_total_tokens: integer? }
---@return string? reason
function M.outside_limits(input, output, options)
  if input < (options.min_input_tokens or 0) then
    return "under min_input_tokens = " .. options.min_input_tokens
  elseif input > (options.max_input_tokens or input) then
    return "over max_input_tokens = " .. options.max_input_tokens
  elseif input + output > (options.max_total_tokens or math.huge) then
    return "over max_total_tokens = " .. options.max_total_tokens
  end
end

---@param rows bl.Rows
---@return Drops
function M.new(rows)
  return setmetatable({ rows = rows, total = 0, reasons = {} }, Drops)
end

return M
