-- Takes a run's records and events to its files, and to whoever watches them.
local buffer = require("string.buffer")
local end_trace = require("benchlua.util.end_trace")
local errors = require("benchlua.util.errors")
local json = require("benchlua.util.json")
local line = require("benchlua.record.line")
local observation = require("benchlua.record.observation")
local paths = require("benchlua.util.paths")
local round = require("benchlua.record.round")
local writers = require("benchlua.native.writer")

local FLUSH_BYTES = 2 ^ 18

---@class Recorder
---@field failure? benchlua.Error a write has failed
---@field records integer how many it has passed on
---@field private observers report.Observer[]
---@field private seen Observation
---@field private files { writer: Writer, text: string.buffer }[] requests, then events
---@field private held? table[] records and events from before the clock's start
local Recorder = {}
Recorder.__index = Recorder

---@private
---@param writer Writer
---@param why? string
function Recorder:note_failure(writer, why)
  if not why or self.failure then return end
  local message = "cannot write %s: %s. The lines before that are kept, and `benchlua report` reads them"
  self.failure = errors.new(errors.EXIT.write, message:format(writer.path, why))
end

function Recorder:flush()
  for _, file in ipairs(self.files) do
    self:note_failure(file.writer, file.writer:append(file.text))
  end
end

---@param record Record
function Recorder:request(record)
  if self.held then return table.insert(self.held, record) end
  local observers, file = self.observers, self.files[1]
  end_trace()
  if file then
    line.put(file.text, record)
    if #file.text > FLUSH_BYTES then self:flush() end
  end
  self.records = self.records + 1
  observation.show(self.seen:read(record), observers)
end

---@param event table with `type` and `at_s`
function Recorder:event(event)
  if self.held then return table.insert(self.held, event) end
  local file = self.files[2]
  if file then file.text:put(json.encode(event), "\n") end
  for _, observer in ipairs(self.observers) do
    if observer.event then observer:event(event) end
  end
end

---Moves the times of all that is held, when the clock has been started anew.
---@param shift_s number
function Recorder:shift(shift_s)
  for _, held in ipairs(self.held) do
    for _, field in ipairs({ "at_s", "start_s", "due_s", "sent_s", "end_s" }) do
      held[field] = held[field] and round.seconds(held[field] + shift_s)
    end
  end
end

---@param run table run.json
---@param dir? string nil to write no files
function Recorder:open(run, dir)
  self.seen = observation.new(run)
  if not dir then return end
  for i, name in ipairs({ "requests.jsonl", "events.jsonl" }) do
    local path = paths.join(dir, name)
    local writer, why = writers.open(path)
    if not writer then errors.raise(errors.EXIT.write, "cannot write %s: %s", path, why) end
    self.files[i] = { writer = assert(writer), text = buffer.new() }
  end
end

---Passes on what was held, and from now on all that comes.
---@param observers report.Observer[]
function Recorder:begin(observers)
  local held = self.held
  self.observers, self.held = observers, nil
  for _, entry in ipairs(held or {}) do
    (entry.type and self.event or self.request)(self, entry)
  end
end

function Recorder:close()
  self:flush()
  for _, file in ipairs(self.files) do
    self:note_failure(file.writer, file.writer:close())
  end
  self.files = {}
end

local M = {}

---@return Recorder
function M.new()
  return setmetatable({ observers = {}, files = {}, held = {}, records = 0 }, Recorder)
end

return M
