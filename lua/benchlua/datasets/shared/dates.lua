-- Dates and times of day as logs and spreadsheets spell them. One without a zone is read as UTC, so the
-- machine's time zone changes no gap.
local M = {}

local MONTHS = {}
for number, name in ipairs({
  "jan",
  "feb",
  "mar",
  "apr",
  "may",
  "jun",
  "jul",
  "aug",
  "sep",
  "oct",
  "nov",
  "dec",
}) do
  MONTHS[name] = number
end
local MONTH_DAYS = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }

local EXAMPLE = "is not a number or a time such as 2024-01-31 18:15:46.68"

---@param year integer
---@param month integer?
---@param day integer
---@return integer? days from a fixed day long ago
local function day_number(year, month, day)
  if not MONTH_DAYS[month] or day < 1 or day > MONTH_DAYS[month] then return nil end
  if year < 100 then year = year + 2000 end
  -- With March as the first month, the leap day ends the year.
  if month <= 2 then year = year - 1 end
  local leap_days = math.floor(year / 4) - math.floor(year / 100) + math.floor(year / 400)
  return year * 365 + leap_days + math.floor((153 * ((month + 9) % 12) + 2) / 5) + day
end

--- The date of a cell such as 01/02/2024, in which either number may be the day.
---@param cell any
---@return string? date
---@return "dmy"|"mdy"|nil order if a number over 12 shows it
function M.open_order(cell)
  if type(cell) ~= "string" then return nil end
  local date, first, second = cell:match("^((%d%d?)[/-](%d%d?)[/-]%d+)")
  if not date then return nil end
  return date, tonumber(first) > 12 and "dmy" or tonumber(second) > 12 and "mdy" or nil
end

---@param date string in lower case
---@param order "dmy"|"mdy"|nil
---@return integer?
local function read_day(date, order)
  if date == "" then return 0 end
  local a, mark, b, c = date:match("^(%w+)([-/. ]) ?(%w+)[-/., ]+(%d+)$")
  if not a then return nil end
  local first, second, third = tonumber(a, 10), tonumber(b, 10), tonumber(c) --[[@as integer]]
  if not first then return second and day_number(third, MONTHS[a:sub(1, 3)], second) end
  if #a == 4 then return day_number(first, second or MONTHS[b:sub(1, 3)], third) end
  if not second then return day_number(third, MONTHS[b:sub(1, 3)], first) end
  if order == "mdy" or (not order and mark ~= "." and first <= 12) then
    return day_number(third, first, second)
  end
  return day_number(third, second, first)
end

---@param zone string
---@return number? seconds ahead of UTC
local function read_zone(zone)
  zone = zone:gsub("^utc", ""):gsub("^gmt", "")
  if zone == "" or zone == "z" then return 0 end
  local sign, hours, minutes = zone:match("^([+-])(%d%d):?(%d?%d?)$")
  return sign and (sign == "-" and -1 or 1) * (hours * 3600 + (tonumber(minutes) or 0) * 60)
end

---@param clock string in lower case
---@return number? seconds since midnight, UTC
local function read_clock(clock)
  local hours, minutes, seconds, rest = clock:match("^(%d%d?):(%d%d):(%d%d[.,]?%d*)%s*(.*)$")
  if not hours then
    hours, minutes, rest = clock:match("^(%d%d?):(%d%d)%s*(.*)$")
  end
  if not hours then return nil end
  hours, minutes, seconds = tonumber(hours), tonumber(minutes), tonumber(((seconds or "0"):gsub(",", ".")))
  local half, zone = rest:match("^([ap])m%s*(.*)$")
  if hours > (half and 12 or 23) or minutes > 59 or seconds >= 61 then return nil end
  if half then hours = hours % 12 + (half == "p" and 12 or 0) end
  local ahead = read_zone(zone or rest)
  return ahead and hours * 3600 + minutes * 60 + seconds - ahead
end

--- Returns a function that reads a cell as seconds from the first date that it saw. Counting from there, not
--- from 1970, keeps every digit of the fraction.
---@param order "dmy"|"mdy"|nil
---@return fun(cell: any): number?, string?
function M.reader(order)
  local first_day, last_date, last_day
  return function(cell)
    local split = type(cell) == "string" and cell:find("%f[%d]%d%d?:%d%d")
    if not split then return nil, EXAMPLE end
    local date = cell:sub(1, split - 1)
    if date ~= last_date then
      last_date, last_day = date, read_day(date:lower():gsub("\194\160", " "):gsub("[t, :]+$", ""), order)
    end
    local seconds = last_day and read_clock(cell:sub(split):lower():gsub("\226\128\175", " "))
    if not seconds then return nil, EXAMPLE end
    first_day = first_day or last_day
    return (last_day - first_day) * 86400 + seconds
  end
end

return M
