-- Dates and times of day as logs and spreadsheets spell them. One without a zone is read as UTC, so the
-- machine's time zone changes no gap.
local log = require("benchlua.util.log")
local parse_date = require("benchlua.native.date")

local M = {}

local EXAMPLE = "is not a number or a time such as 2024-01-31 18:15:46.68"

--- The date of a cell such as 01/02/2024, in which either number may be the day.
---@param cell any
---@return string? date
---@return "dmy"|"mdy"|nil order if a number over 12 shows it
function M.day_month_order(cell)
  if type(cell) ~= "string" then return nil end
  local date, first, second = cell:match("^((%d%d?)[/-](%d%d?)[/-]%d+)")
  if not date then return nil end
  return date, tonumber(first) > 12 and "dmy" or tonumber(second) > 12 and "mdy" or nil
end

--- A spreadsheet can save a date as days since 1900, such as 45306.4167. As seconds, a day would pass in one.
---@param path string
---@param time number of a table's first row
---@param hint string
function M.warn_of_spreadsheet_days(path, time, hint)
  if time < 40000 or time > 55000 or time % 1 == 0 then return end -- the years 2009 to 2050
  local message = "%s: its first time, %s, is read as seconds; if it is a spreadsheet's count of days, %s"
  log.warn_once("days " .. path, message, path, time, hint)
end

---@param date string
---@param order "dmy"|"mdy"|nil
---@return number? seconds Unix time of its midnight
local function read_day(date, order)
  local dashed =
    date:upper():gsub("\194\160", " "):gsub("[T, :]+$", ""):gsub("(%a%a%a)%a*", "%1"):gsub("[-/., ]+", "-")
  if dashed == "" then return 0 end
  local first, mark = date:match("^(%d+)(.)")
  local month = dashed:find("%a") and "%b" or "%m"
  if first and #first == 4 then return parse_date(dashed, "%Y-" .. month .. "-%d") end
  local month_first = not first
    or month == "%m" and (order == "mdy" or not order and mark ~= "." and tonumber(first) <= 12)
  return parse_date(dashed, month_first and month .. "-%d-%Y" or "%d-" .. month .. "-%Y")
end

---@param clock string hours and minutes
---@param suffix string what follows the seconds: AM or PM, and the zone
---@return number? seconds since midnight, UTC
local function read_minute(clock, suffix)
  suffix = suffix:upper():gsub("\226\128\175", ""):gsub("%s", ""):gsub("UTC", ""):gsub("GMT", "")
  local half, zone = suffix:match("^([AP]M)(.*)$")
  local format = (half and "%I:%M%p" or "%H:%M") .. ((zone or suffix) ~= "" and "%z" or "")
  return parse_date((half and clock:gsub("^0+:", "12:") or clock) .. suffix, format)
end

--- Returns a function that reads a cell as seconds from an origin. The default is the first day that it sees,
--- which keeps every digit of the fraction.
---@param order "dmy"|"mdy"|nil
---@param origin? number Unix time
---@return fun(cell: any): number?, string?
function M.reader(order, origin)
  -- A trace has many rows a minute, so only the seconds are read for each.
  local last_head, last_suffix, day, minute
  return function(cell)
    if type(cell) ~= "string" then return nil, EXAMPLE end
    local from, to = cell:find("%f[%d]%d%d?:%d%d")
    if not from then return nil, EXAMPLE end
    local head, whole, fraction, suffix = cell:sub(1, to), cell:match("^:(%d%d)[.,]?(%d*)(.*)$", to + 1)
    suffix = suffix or cell:sub(to + 1)
    if head ~= last_head or suffix ~= last_suffix then
      last_head, last_suffix = head, suffix
      day, minute = read_day(cell:sub(1, from - 1), order), read_minute(cell:sub(from, to), suffix)
    end
    local seconds = whole and tonumber(whole .. "." .. fraction) or 0
    if not (day and minute and seconds < 61) then return nil, EXAMPLE end
    origin = origin or day
    return (day - origin) + minute + seconds
  end
end

return M
