-- Results go to standard output; notes and warnings to standard error.
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local log = {}

---Silences notes, not warnings.
log.quiet = false
---Called before each line, so that a live view can step aside.
---@type fun()?
log.before_write = nil

---@type fun(message: string)?, table<string, boolean>
local listener, heard = nil, {}

---Hands each warning to `listen` too, so that a run can keep it. It gets those that are printed only once as well.
---@param listen? fun(message: string)
function log.on_warning(listen)
  listener, heard = listen, {}
end

---Why standard output could not be written. A reader that has gone, such as `head`, is no failure.
---@type string?
local out_failure

local BROKEN_PIPE = 32

---@type table<string, boolean>
local said = {}

---@param format string
---@param ... any
---@return string
local function clean(format, ...)
  return text.printable(secrets.redact(select("#", ...) > 0 and format:format(...) or format), true)
end

---@param line string
local function write(line)
  if log.before_write then log.before_write() end
  io.stderr:write(line .. "\n")
end

---@param format string
---@param ... any
function log.note(format, ...)
  if not log.quiet then write(clean(format, ...)) end
end

---@param format string
---@param ... any
function log.warn(format, ...)
  local message = clean(format, ...)
  write("warning: " .. message)
  if listener then listener(message) end
end

---@param message string
function log.note_once(message)
  if not said[message] then log.note(message) end
  said[message] = true
end

---@param key string
---@param format string
---@param ... any
function log.warn_once(key, format, ...)
  if heard[key] then return end
  local message = clean(format, ...)
  if not said[key] then write("warning: " .. message) end
  said[key], heard[key] = true, true
  if listener then listener(message) end
end

---@param message string
function log.error(message)
  write("benchlua: " .. clean(message))
end

---Writes `content` as it is, less any secret: the caller makes foreign text printable.
---@param content string
---@return boolean ok false once nothing more can be written
function log.out(content)
  local ok, why, number = io.stdout:write(secrets.redact(content))
  if ok then
    ok, why, number = io.stdout:flush()
  end
  if not ok and number ~= BROKEN_PIPE then out_failure = why end
  return ok ~= nil
end
-- Compiled code hands a failed flush back to the interpreter, which repeats it with nothing left to write, and succeeds.
jit.off(log.out)

---Says so if standard output could not be written. Call it before the process ends.
---@return boolean lost
function log.report_lost_output()
  log.out("") -- what `print` has left in the buffer
  if out_failure then log.error("cannot write to standard output: " .. out_failure) end
  return out_failure ~= nil
end

return log
