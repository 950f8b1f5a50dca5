-- A file or a folder of recorded sessions. Opening it checks every row and every graph, and keeps only where
-- each session's rows are.
local entries = require("benchlua.datasets.sessions.entry")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local graphs = require("benchlua.datasets.sessions.graph")
local log = require("benchlua.util.log")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local M = {}

---In the order in which they are asked whether a row is theirs.
M.FORMATS = { "weka", "otel", "tracelab", "bailian", "aiperf", "mlperf", "mooncake", "log" }

-- While the heap is small, every few long rows would bring on a whole collection.
local BALLAST_BYTES = 2 ^ 22

---What a built-in format adds, to be read faster.
---@class Reader: bl.Format
---@field decode_keys? fun(source: string): any, string? gives as much of a row as `split` and `keys` need
---@field decode? fun(source: string): any, string? the same for `read`
---@field lacks_ids? boolean its rows have no `hash_ids`

---@class RecordedSession
---@field entries SessionEntry[]
---@field choice integer which of the graphs that they make
---@field at number
---@field global boolean its hash ids mean the same in other sessions

---@class Recording
---@field reader Reader
---@field package ballast? string
---@field options AgentsOptions
---@field files SessionFile[]
---@field sessions RecordedSession[] in order of their start
---@field calls integer as recorded
---@field longest? integer the context that its made-up prompts need; nil if it has only text
---@field changes string[] how the replay differs from the recording
local Recording = {}
Recording.__index = Recording

---@param path string
---@param found string[] gains the files of JSON in a folder and below it
---@return string[] found
local function list_files(path, found)
  for _, name in ipairs(fs.list(path) or errors.usage("cannot read the folder %s", path)) do
    local inner, plain = path .. "/" .. name, name:lower():gsub("%.gz$", ""):gsub("%.zstd?$", "")
    if name:find("^%.") then
      log.note_once(("%s: hidden files are passed over"):format(path))
    elseif (fs.stat(inner) or {}).kind == "directory" then
      list_files(inner, found)
    elseif
      plain:find("%.n?d?jsonl?$")
      or plain:find("%.log$")
      or plain:find("%.jsonl?%.%d+$")
      or plain:find("%.log%.%d+$")
    then
      found[#found + 1] = inner
    else
      log.note_once(
        ("%s is passed over: its name does not end in .json, .jsonl, .ndjson or .log"):format(inner)
      )
    end
  end
  return found
end

---@param entry SessionEntry
---@param options AgentsOptions
---@return bl.Format
local function recognise(entry, options)
  local row = entry:row()
  for _, name in ipairs(M.FORMATS) do
    local reader = require("benchlua.datasets.formats." .. name)
    if reader.recognises(row, options) then return reader end
  end
  local fields = {}
  for name in pairs(row) do
    fields[tostring(name)] = true
  end
  return entry:refuse(
    "this is none of the formats %s; if it is a log, name the field with the request (--body-field). Its fields: %s",
    table.concat(M.FORMATS, ", "),
    table.concat(text.sorted_keys(fields), ", ")
  )
end

---A fault that a built-in reader did not foresee is still one of that row.
---@param entry SessionEntry
---@param step function
---@param ... any
---@return any[] results
function Recording:attempt(entry, step, ...)
  local results = { pcall(step, ...) }
  if table.remove(results, 1) then return results end
  if errors.is(results[1]) then error(results[1], 0) end
  return entry:refuse("this cannot be read as %s: %s", self.reader.name or "its format", results[1])
end

---@param group SessionEntry[]
---@param checking? boolean the graphs will not be played
---@return bl.Graph[] checked
function Recording:read(group, checking)
  local built_in = type(self.options.format) ~= "table"
  local lists = not self.reader.lacks_ids and (checking and built_in and "counted" or "short") or nil
  return self:attempt(group[1], function()
    for _, entry in ipairs(group) do
      entry.file.decode, entry.file.lists = self.reader.decode, lists
    end
    local made = { self.reader.read(group, self.options) }
    for _, graph in ipairs(made) do
      graph.block_tokens = self.options.block_tokens or graph.block_tokens
      graphs.check(graph, group[1])
    end
    return unpack(made)
  end)
end

---@param session RecordedSession
---@return bl.Graph fitted
function Recording:graph(session)
  local graph = self:read(session.entries)[session.choice]
  graphs.fit(graph, self.options, function() end)
  return graph
end

---@package
---@return fun(): SessionEntry?
function Recording:each_entry()
  return coroutine.wrap(function()
    for _, file in ipairs(self.files) do
      for number = 1, entries.rows_of(file):count() do
        local entry = entries.new(file, number)
        self.reader = self.reader or recognise(entry, self.options)
        file.split, file.decode, file.lists = self.reader.split, self.reader.decode_keys, nil
        for part = 1, file.split and self:attempt(entry, entry.count_parts, entry)[1] or 1 do
          coroutine.yield(file.split and entries.new(file, number, part) or entry)
        end
      end
    end
  end)
end

---Rows that have a key in common are one group. A row without a key is handed over at once, while its file is open.
---@package
---@param take fun(group: SessionEntry[])
function Recording:each_group(take)
  local groups, by_key = {}, {}
  for entry in self:each_entry() do
    local keys = self.reader.keys and self:attempt(entry, self.reader.keys, entry:row(), entry, self.options)
      or {}
    local group = nil
    for _, key in ipairs(keys) do
      local other = by_key[key]
      while other and other.joined do
        other = other.joined
      end
      if other and group and other ~= group then
        other.joined = group
        table.move(other, 1, #other, #group + 1, group)
      end
      group = group or other
    end
    if not group then
      group = {}
      groups[#groups + 1] = keys[1] and group
    end
    group[#group + 1] = entry
    for _, key in ipairs(keys) do
      by_key[key] = group
    end
    if not keys[1] then take(group) end
  end
  for _, group in ipairs(groups) do
    if not group.joined then take(group) end
  end
end

---@package
---@param graph bl.Graph fitted
function Recording:note_lengths(graph)
  for _, call in ipairs(graph.calls) do
    if call.input_tokens and not call.left_out then
      self.longest = math.max(self.longest or 0, graphs.context_of(call, self.options.scale))
    end
  end
end

---@package
function Recording:check_all()
  local changed = {}
  local function count(what, call, seconds)
    local change = changed[what] or { calls = 0, seconds = 0, entry = call.entry }
    change.calls, change.seconds, changed[what] = change.calls + 1, change.seconds + (seconds or 0), change
  end
  self:each_group(function(group)
    for choice, graph in ipairs(self:read(group, true)) do
      self.calls = self.calls + #graph.calls
      if graphs.fit(graph, self.options, count) > 0 then
        self:note_lengths(graph)
        table.insert(
          self.sessions,
          { entries = group, choice = choice, at = graph.at, global = graph.scope == "global" }
        )
      end
    end
  end)
  for i, what in ipairs(text.sorted_keys(changed)) do
    local change = changed[what]
    local detail = change.seconds > 0 and ("by %s in all"):format(units.duration(change.seconds))
      or "first: " .. change.entry:where()
    self.changes[i] = ("%s of %s calls %s (%s)"):format(
      text.thousands(change.calls),
      text.thousands(self.calls),
      what,
      detail
    )
  end
end

---Puts the sessions in order, and turns their recorded starts into seconds from the load's.
---@package
function Recording:schedule()
  local options, origin, last_s, saved_s, shortened = self.options, math.huge, 0, 0, 0
  for _, session in ipairs(self.sessions) do
    origin = math.min(origin, session.at or origin)
  end
  for _, session in ipairs(self.sessions) do
    -- A Unix time in seconds is good to a microsecond.
    session.at = session.at and math.floor((session.at - origin) * 1e6 + 0.5) / 1e6 / options.speed or 0
  end
  for _, session in ipairs(graphs.sort_by(self.sessions, "at")) do
    local excess_s = session.at - last_s - (options.max_think or math.huge)
    if excess_s > 0 then
      saved_s, shortened = saved_s + excess_s, shortened + 1
    end
    last_s, session.at = session.at, math.floor((session.at - saved_s) * 1e6 + 0.5) / 1e6
  end
  if shortened == 0 then return end
  local change = "%s of the gaps between the starts of sessions were shortened (by %s in all)"
  table.insert(self.changes, change:format(text.thousands(shortened), units.duration(saved_s)))
end

---@param path string absolute
---@param options AgentsOptions
---@return Recording
function M.open(path, options)
  local self =
    setmetatable({ options = options, files = {}, sessions = {}, calls = 0, changes = {} }, Recording)
  local format = options.format
  if type(format) == "string" then
    format = require("benchlua.datasets.formats." .. format)
  elseif format then -- a user's table may hold helpers with the names that a Reader adds
    format = { name = format.name, read = format.read, keys = format.keys, split = format.split }
  end
  self.reader = format --[[@as Reader]]
  for i, file in ipairs((fs.stat(path) or {}).kind == "directory" and list_files(path, {}) or { path }) do
    self.files[i] = { path = file, encoding = options.encoding }
  end
  if options.fields and options.format == "log" then
    require("benchlua.datasets.formats.log").check_names(self:each_entry(), options)
  end
  self.ballast = (" "):rep(BALLAST_BYTES)
  self:check_all()
  self.ballast = nil
  self:schedule()
  if not self.sessions[1] then
    errors.usage(
      "%s has no call to replay%s",
      path,
      self.changes[1] and ": " .. table.concat(self.changes, "; ") or ""
    )
  end
  return self
end

return M
