-- Times as people write and read them.
local units = {}

local SECONDS = { us = 1e-6, ["µs"] = 1e-6, ms = 1e-3, s = 1, m = 60, min = 60, h = 3600, d = 86400 }

units.TIME_HINT = 'a number of seconds, or text such as "250ms", "10s", "2m" or "1h30m"'

---@param value any a number of seconds, or text with units
---@return number? seconds nil unless it is a finite time of 0 or more
function units.seconds(value)
  local total = tonumber(value)
  if not total and type(value) == "string" then
    local rest = value:gsub("%s*([%d.]+)%s*([%a\194\181]+)%s*", function(amount, unit)
      local number, scale = tonumber(amount), SECONDS[unit]
      if number and scale then
        total = (total or 0) + (scale < 1 and number / math.floor(1 / scale + 0.5) or number * scale)
        return ""
      end
    end)
    total = rest == "" and total or nil
  end
  return total and total >= 0 and total < math.huge and total or nil
end

---@param seconds number
---@return string such as "250 ms", "4.2 s" or "3m05s"
function units.duration(seconds)
  if seconds < 0.9995 then
    return ("%.3g ms"):format(seconds * 1000)
  elseif seconds < 59.95 then
    return ("%.3g s"):format(seconds)
  end
  local whole = math.floor(seconds + 0.5)
  if whole < 3600 then return ("%dm%02ds"):format(math.floor(whole / 60), whole % 60) end
  return ("%dh%02dm"):format(math.floor(whole / 3600), math.floor(whole / 60) % 60)
end

return units
