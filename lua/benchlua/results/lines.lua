-- Reads requests.jsonl and events.jsonl, which a crash may have torn and anyone may have edited.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local types = require("benchlua.record.types")

local M = {}

local CHUNK_BYTES = 32768
-- The record of a reply of several million frames fits.
local MAX_LINE_BYTES = 64 * 2 ^ 20

---@param names_by_type table<string, string>
---@param properties table<string, table> the schemas of further fields
---@return table schema
local function object_of(names_by_type, properties)
  for kind, names in pairs(names_by_type) do
    for name in names:gmatch("%S+") do
      properties[name] = { type = kind }
    end
  end
  return { properties = properties }
end

local QUANTITIES = { additionalProperties = object_of({ string = "unit", number = "total" }, {}) }
local TARGETS =
  { additionalProperties = object_of({ string = "model url backend" }, { quantities = QUANTITIES }) }

M.is_quantities, M.is_targets = types.checker(QUANTITIES), types.checker(TARGETS)

---@alias LineParser fun(line: string): table? nil if the line is damaged

---@type LineParser
M.request = require("benchlua.results.record_parser")

local has_event_types = types.checker(object_of({
  number = [[at_s start_s due_s end_s rate concurrency value loop_gap_max_ms stalled_ms cpu_s
    held_ms wire_cpu_s rss_mb in_flight backlog took_ms records]],
  string = "type workload name phase cause message why source reason",
  boolean = "ok cancelled complete",
}, {
  tags = { additionalProperties = { type = "string" } },
  values = { additionalProperties = { type = "number" } },
  round_trips_ms = { additionalProperties = { type = "number" } },
  withdrawn = { type = "array", items = { type = "string" } },
  targets = TARGETS,
}))

local EVENT_NEEDS = {
  stage = { "start_s" },
  session = { "due_s", "end_s" },
  value = { "name" },
  server = { "values" },
  warning = { "message" },
  fault = { "cause" },
}

---@type LineParser
function M.event(line)
  local event = json.decode(line)
  if not has_event_types(event) or not event.type or not event.at_s then return nil end
  for _, field in ipairs(EVENT_NEEDS[event.type] or {}) do
    if not event[field] then return nil end
  end
  return event
end

---@class LineReader
---@field path string
---@field missing boolean
---@field values integer how many it has given
---@field damaged integer lines that were skipped
---@field first_damaged? integer the number of the first
---@field package follows? boolean
---@field private file file*?
---@field private chunk string
---@field private position integer in the chunk
---@field private held string[] the start of a line, from earlier chunks
---@field private held_bytes integer
---@field private line_number integer
---@field private parse LineParser
local Reader = {}
Reader.__index = Reader

---@param path string
---@param parse LineParser
---@return LineReader
function M.open(path, parse)
  local info, file = fs.stat(path), nil
  if info and info.kind ~= "file" then errors.usage("%s is not a regular file", path) end
  if info then
    local why
    file, why = io.open(path, "rb")
    if not file then errors.usage("cannot read %s", why) end
  end
  local reader = { path = path, file = file, missing = not file, parse = parse, damaged = 0, line_number = 0 }
  reader.values = 0
  reader.chunk, reader.position, reader.held, reader.held_bytes = "", 1, {}, 0
  return setmetatable(reader, Reader)
end

---For a file that is still being written: its end is only the end so far.
---@param path string
---@param parse LineParser
---@return LineReader
function M.follow(path, parse)
  local reader = M.open(path, parse)
  reader.follows = true
  return reader
end

function Reader:close()
  if self.file then self.file:close() end
  self.file = nil
end

---A line past the limit is never held whole, and comes back as one that is not JSON.
---@private
---@return string? nil at the end
function Reader:line()
  while self.file do
    local stop = self.chunk:find("\n", self.position, true)
    local piece = self.chunk:sub(self.position, stop and stop - 1 or -1)
    if stop and self.held_bytes == 0 then
      self.position = stop + 1
      return piece
    end
    self.held_bytes = self.held_bytes + #piece
    if self.held_bytes > MAX_LINE_BYTES then
      self.held = { "too long" }
    elseif piece ~= "" then
      self.held[#self.held + 1] = piece
    end
    if stop then
      self.position = stop + 1
    else
      local chunk, why = self.file:read(CHUNK_BYTES)
      if why then errors.usage("cannot read %s: %s", self.path, why) end
      self.chunk, self.position = chunk or "", 1
      if not chunk and self.follows then
        self.file:seek("cur") -- forgets that the end was reached
        return nil
      end
      if not chunk then self:close() end
    end
    if stop or not self.file then
      local line = table.concat(self.held)
      self.held, self.held_bytes = {}, 0
      return line
    end
  end
  return nil
end

---@return table? nil at the end, where the file is closed
function Reader:next()
  for line in self.line, self do
    self.line_number = self.line_number + 1
    local value = self.parse(line)
    if value then
      self.values = self.values + 1
      return value
    end
    if line:find("%S") then
      self.damaged, self.first_damaged = self.damaged + 1, self.first_damaged or self.line_number
    end
  end
  return nil
end

---Hands over the values of several readers, each in its own order, the earliest by `key` first.
---@param readers LineReader[]
---@param key string
---@param on_value fun(value: table, position: integer) with its reader's position in `readers`
function M.merge(readers, key, on_value)
  local heads, waiting = {}, {} -- `waiting` holds positions, the earliest last
  local function advance(position)
    local value = readers[position]:next()
    if not value then return end
    heads[position] = value
    local place = #waiting + 1
    while place > 1 and heads[waiting[place - 1]][key] <= value[key] do
      waiting[place], place = waiting[place - 1], place - 1
    end
    waiting[place] = position
  end
  for position = 1, #readers do
    advance(position)
  end
  while #waiting > 0 do
    local position = table.remove(waiting)
    on_value(heads[position], position)
    advance(position)
  end
end

return M
