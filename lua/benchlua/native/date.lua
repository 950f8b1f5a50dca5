local C = require("benchlua.native.ffi").declare("base/dates")

---@param text string
---@param format string strptime's
---@return number? seconds Unix time, or since midnight if the format has no date
return function(text, format)
  local seconds = C.bl_date_parse(text, format)
  return seconds == seconds and seconds or nil
end
