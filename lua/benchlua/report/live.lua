-- The live view on standard error: a panel on a terminal, a plain line every few seconds elsewhere.
-- It only reads what the runner shows it, and skips a frame rather than wait for a stopped terminal.
local lines = require("benchlua.report.live.lines")
local log = require("benchlua.util.log")
local recent = require("benchlua.report.live.recent")
local screen = require("benchlua.report.live.screen")
local system = require("benchlua.native.system")
local variable = require("benchlua.util.shell").variable

local STDERR = 2
local PANEL_COLUMNS = 80
local PLAIN_EVERY_S = 5
local PLAIN_CAUSES = 10

---@class report.Observer
---@field request? fun(self, seen: Observation) every request but the probe
---@field probe? fun(self, seen: Observation)
---@field event? fun(self, event: table)
---@field tick? fun(self, progress: report.Progress)
---@field close? fun(self)

local function nothing() end

---@param run table
---@param state report.Recent
---@return fun() show
---@return fun() close
local function on_terminal(run, state)
  local locale = variable("LC_ALL") or variable("LC_CTYPE") or variable("LANG") or ""
  local unicode = locale:lower():find("utf%-?8") ~= nil
  local display = screen.new(function(bytes)
    io.stderr:write(bytes)
  end, not variable("NO_COLOR"), unicode)
  local function erase()
    display:erase(system.terminal(STDERR) or PANEL_COLUMNS)
  end
  log.before_write = erase
  local function show()
    local columns, rows = system.terminal(STDERR)
    if not (columns and rows) then return end
    display:draw(
      lines.panel(state, run, math.min(columns, PANEL_COLUMNS) - 1, unicode),
      math.max(columns, 2),
      rows
    )
  end
  return show, function()
    erase()
    log.before_write = nil
  end
end

---@param run table
---@param state report.Recent
---@return fun() show
local function in_log(run, state)
  local next_s, causes_told = PLAIN_EVERY_S, 0
  return function()
    while causes_told < math.min(#state.causes.list, PLAIN_CAUSES) do
      causes_told = causes_told + 1
      log.note("request failed: %s", (lines.cause(state.causes.list[causes_told]):gsub("%s+", " ")))
    end
    local now_s = state.progress.now_s
    if now_s < next_s then return end
    next_s = now_s - now_s % PLAIN_EVERY_S + PLAIN_EVERY_S
    log.note("%s", lines.plain(state, run))
  end
end

local live = {}

---@param run table run.json
---@return report.Observer
function live.new(run)
  local state = recent.new()
  local panel = system.terminal(STDERR) and variable("TERM") ~= "dumb" and not variable("CI")
  local show, close = (panel and on_terminal or in_log)(run, state)
  return {
    request = function(_, seen)
      state:request(seen)
    end,
    event = function(_, event)
      state:event(event)
    end,
    tick = function(_, progress)
      state:tick(progress)
      if system.writable(STDERR) then show() end
    end,
    close = close or nothing,
  }
end

return live
