-- What a server prints. It may hold keys, so it goes to a file without a name, and results get a masked copy.
local errors = require("benchlua.util.errors")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local LAST_LINES, TAIL_BYTES, LINE_BYTES, CHUNK_BYTES = 10, 262144, 300, 2 ^ 20
-- Room for the tracebacks of a few processes, but not for an error that the server had long got over.
local CAUSE_LINES = 400

---@class ServerLog
---@field path string until the keeper has opened it
---@field private file file*
---@field private copied integer bytes
local Log = {}
Log.__index = Log

---Writes what has come since the last copy.
---@param path string
function Log:copy_to(path)
  local copy, why = io.open(path, "wb")
  if not copy then return errors.raise(errors.EXIT.write, "cannot write %s", why) end
  local size = self.file:seek("end")
  self.file:seek("set", self.copied)
  while self.copied < size do
    -- Whole lines, so that no key is cut in two.
    local part = (self.file:read(math.min(CHUNK_BYTES, size - self.copied) - 1) or "")
      .. (self.file:read("*L") or "")
    if part == "" then break end
    copy:write(secrets.redact(part))
    self.copied = self.copied + #part
  end
  if not copy:close() then errors.raise(errors.EXIT.write, "cannot write %s", path) end
end

---@return string[] lines the last ones
---@return string? cause the first line that names an error: a server of several processes ends with a vaguer one
function Log:tail()
  self.file:seek("set", math.max(0, self.file:seek("end") - TAIL_BYTES))
  local lines, cause = {}, nil
  for line in secrets.redact(self.file:read(TAIL_BYTES) or ""):gsub("\27%[[%d;]*%a", ""):gmatch("[^\r\n]+") do
    if line:find("%S") then lines[#lines + 1] = text.printable(text.clip(line, LINE_BYTES)) end
  end
  for i = math.max(1, #lines - CAUSE_LINES), #lines do
    local line = lines[i]:find("WARNING") and "" or lines[i]
    cause = cause or line:match("[%w]*Error: .*") or line:match("%f[%a]error[: ].*")
  end
  return { unpack(lines, math.max(1, #lines - LAST_LINES + 1)) }, cause
end

function Log:close()
  self.file:close()
  os.remove(self.path)
end

local M = {}

---@return ServerLog
function M.new()
  local made, path = pcall(os.tmpname)
  local file = made and io.open(path, "rb")
    or errors.raise(errors.EXIT.write, "cannot make a file in /tmp for the server's log")
  return setmetatable({ path = path, file = file, copied = 0 }, Log)
end

return M
