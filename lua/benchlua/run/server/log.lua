-- What a server prints. It may hold keys, so it goes to a file without a name, and results get a masked copy.
local errors = require("benchlua.util.errors")
local paths = require("benchlua.util.paths")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local LAST_LINES, TAIL_BYTES, LINE_BYTES, CHUNK_BYTES = 10, 262144, 300, 2 ^ 20
-- Room for the tracebacks of a few processes, but not for an error that the server had long got over.
local CAUSE_LINES = 400

---@class ServerLog
---@field path string until the keeper has opened it
---@field private file file*
---@field private copied integer bytes
---@field private copy_dir? string where the last of them went
local Log = {}
Log.__index = Log

---The one of this process's server.
---@type ServerLog?
local current

---Adds what has come since the last copy to a run's server.log.
---@param dir string
---@param running? boolean the run goes on, so copy no more than one chunk, and leave an unfinished line
---@return string? why it could not be written
function Log:copy_to(dir, running)
  local path, size = paths.join(dir, "server.log"), self.file:seek("end")
  if running and self.copied == size then return nil end
  local copy, why = io.open(path, self.copy_dir == dir and "ab" or "wb")
  if not copy then return why end
  self.copy_dir = dir
  self.file:seek("set", self.copied)
  while self.copied < size do
    -- Whole lines, so that no key is cut in two.
    local part = (self.file:read(math.min(CHUNK_BYTES, size - self.copied) - 1) or "")
      .. (self.file:read("*L") or "")
    part = running and (part:match("^.*\n") or "") or part
    copy:write(secrets.redact(part))
    self.copied = self.copied + #part
    if running or part == "" then break end
  end
  return not copy:close() and path or nil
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
  current = nil
  self.file:close()
  os.remove(self.path)
end

local M = {}

---@return ServerLog
function M.new()
  local made, path = pcall(os.tmpname)
  local file = made and io.open(path, "rb")
    or errors.raise(errors.EXIT.write, "cannot make a file in /tmp for the server's log")
  current = setmetatable({ path = path, file = file, copied = 0 }, Log)
  return current
end

---Called as a run goes, so that its folder has the log even if we are killed.
---@param dir? string
function M.keep_up(dir)
  if current and dir then current:copy_to(dir, true) end
end

return M
