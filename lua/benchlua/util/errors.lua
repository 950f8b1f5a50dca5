-- Errors that are meant for the user: a message and an exit code, with no traceback.
local errors = {}

errors.EXIT = { ok = 0, threshold = 1, usage = 2, probe = 3, invalid = 4, write = 5, interrupted = 130 }

---@alias ErrorKind "too_long" the server refused a request for its length

---@class benchlua.Error
---@field code integer
---@field kind? ErrorKind for a caller that can recover from it
---@field message string
---@field cause? string the message of another process's failure, which this one only passes on

local Error = {
  __tostring = function(self)
    return self.message
  end,
}

---@param code integer
---@param message string
---@param kind? ErrorKind
---@return benchlua.Error
function errors.new(code, message, kind)
  return setmetatable({ code = code, message = message, kind = kind }, Error)
end

---@param code integer
---@param format string
---@param ... any
---@return any never
function errors.raise(code, format, ...)
  error(errors.new(code, select("#", ...) > 0 and format:format(...) or format), 0)
end

---A bad command line, scenario or dataset.
---@param format string
---@param ... any
---@return any never so that a function may end with `return errors.usage(...)`
function errors.usage(format, ...)
  return errors.raise(errors.EXIT.usage, format, ...)
end

---@param path string
---@param why? string
---@return any never
function errors.cannot_write(path, why)
  return errors.raise(errors.EXIT.write, "cannot write %s: %s", path, why)
end

---@param value any
---@return boolean
function errors.is(value)
  return getmetatable(value) == Error
end

---The main function of the user's file that is being run.
---@type function?
local running_file

---A file's closing `return bl.scenario(...)` is a tail call, which leaves no frame of that file.
---@return string? file
---@return integer? line
local function closing_call()
  if not running_file then return end
  local describe = require("jit.util").funcinfo
  local last = describe(running_file, describe(running_file).bytecodes - 1)
  return last.source:sub(2), last.currentline
end

---The user's function whose work is being done, such as the dataset whose item is turned into a request.
---@type any
local blamed

---Makes errors point at a function of the user's when none of their code is on the stack.
---@param author any nil for nobody
---@return any previous to restore afterwards
function errors.blame(author)
  local previous = blamed
  blamed = author
  return previous
end

---@return string? file
---@return integer? line
local function blamed_place()
  local about = type(blamed) == "function" and debug.getinfo(blamed, "S")
  if about and about.source:sub(1, 1) == "@" then return about.source:sub(2), about.linedefined end
  return closing_call()
end

---The innermost place on a stack that is in the user's own files.
---@param thread? thread default: the running one
---@return string? file
---@return integer? line
function errors.user_place(thread)
  for level = 0, 100 do
    local frame
    if thread then
      frame = debug.getinfo(thread, level, "Sl")
    else
      frame = debug.getinfo(level, "Sl")
    end
    if not frame then
      return blamed_place()
    elseif frame.source:sub(1, 1) == "@" and frame.currentline > 0 then
      return frame.source:sub(2), frame.currentline
    end
  end
end

---Turns whatever was raised into an error that names the user's file and line. Call it while the
---stack is whole: as the handler of xpcall, or with the coroutine that died.
---@param raised any
---@param thread? thread
---@return benchlua.Error
function errors.explain(raised, thread)
  if errors.is(raised) then return raised end
  local message = tostring(raised)
  local file, line = errors.user_place(thread)
  local built_in = message:match("^%[benchlua/[^%]]*%]:%d+: (.*)")
  if file and (built_in or not message:find("^[^\n]-:%d+: ")) then
    message = ("%s:%d: %s"):format(file, line, built_in or message)
  elseif built_in then
    message = thread and debug.traceback(thread, message) or debug.traceback(message, 2)
  end
  return errors.new(errors.EXIT.usage, message)
end

---Runs a file of the user's, as xpcall with `explain` does.
---@param chunk function
---@return boolean ok
---@return any value_or_error
function errors.run_file(chunk)
  local outer = running_file
  running_file = chunk
  local ok, value = xpcall(chunk, errors.explain)
  running_file = outer
  return ok, value
end

---A misuse of the API, reported at the user's line that made the call.
---@param format string
---@param ... any
---@return any never
function errors.misuse(format, ...)
  local file, line = errors.user_place()
  return errors.usage("%s%s", file and ("%s:%d: "):format(file, line) or "", format:format(...))
end

return errors
