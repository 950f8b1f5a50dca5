-- Reads a run's folder, or its shards as one run. A folder is only ever data: nothing in it is run,
-- and no path in it is followed.
local FORMAT = require("benchlua.record.fields").FORMAT
local bounds = require("benchlua.metrics.bounds")
local errors = require("benchlua.util.errors")
local format = require("benchlua.metrics.format")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local lines = require("benchlua.results.lines")
local lists = require("benchlua.util.lists")
local observation = require("benchlua.record.observation")
local paths = require("benchlua.util.paths")
local quantities = require("benchlua.metrics.quantities")
local summarizer = require("benchlua.results.summarizer")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local M = {}

M.MAX_SHARDS = 100000

local MAX_DOCUMENT_BYTES = 256 * 2 ^ 20
-- stylua: ignore
local RUN_TYPES = {
  name = "string", command = "table", params = "table", host = "table", versions = "table", started_unix_s = "number",
}

---A stored figure keeps its name although the backend that declared it is not loaded.
---@param document table
local function declare_quantities(document)
  local function member(value, key)
    return type(value) == "table" and type(value[key]) == "table" and value[key] or {}
  end
  local holders = { document }
  for _, target in pairs(member(document.scenario, "targets")) do
    holders[#holders + 1] = target
  end
  for _, point in ipairs(member(document, "points")) do
    holders[#holders + 1] = member(point, "summary")
  end
  for _, holder in ipairs(holders) do
    if lines.is_quantities(member(holder, "quantities")) then
      quantities.declare(member(holder, "quantities"))
    end
  end
end

---Reads run.json, summary.json or study.json.
---@param path string
---@return table? nil if there is no such file
function M.document(path)
  local info = fs.stat(path)
  if not info then return nil end
  if info.kind ~= "file" then errors.usage("%s is not a regular file", path) end
  if info.size > MAX_DOCUMENT_BYTES then errors.usage("%s is over 256 MiB, so it is not benchlua's", path) end
  local content, why = fs.read_text(path)
  if not content then errors.usage("cannot read %s: %s", path, why) end
  local document
  document, why = json.decode(content --[[@as string]])
  if type(document) ~= "table" or type(document.format) ~= "number" then
    errors.usage("%s is damaged or not benchlua's: %s", path, why or "it states no format")
  end
  if document.format > FORMAT then
    errors.usage(
      "%s has format %s, and this benchlua reads up to %d: use a newer one",
      path,
      document.format,
      FORMAT
    )
  end
  declare_quantities(document)
  return document
end

---@param value any
---@param member_type string
---@return boolean
local function is_table_of(value, member_type)
  if type(value) ~= "table" then return value == nil end
  for _, member in pairs(value) do
    if type(member) ~= member_type then return false end
  end
  return true
end

---@param run table
---@return string? field the first that the reducer could not use
local function damaged_field(run)
  local scenario, shard = run.scenario, run.shard
  if type(scenario) ~= "table" then return "scenario" end
  for _, field in ipairs(text.sorted_keys(RUN_TYPES)) do
    if run[field] ~= nil and type(run[field]) ~= RUN_TYPES[field] then return field end
  end
  if not is_table_of(scenario.thresholds, "string") then return "scenario.thresholds" end
  if not lines.is_targets(scenario.targets or {}) then return "scenario.targets" end
  for _, target in pairs(scenario.targets or {}) do
    if not is_table_of(target.prices, "number") then return "prices" end
  end
  if not is_table_of(scenario.workloads, "table") then return "scenario.workloads" end
  for _, workload in pairs(scenario.workloads or {}) do
    if not is_table_of(workload.slo, "number") then return "slo" end
  end
  if type(scenario.cost_per_hour or 0) ~= "number" then return "scenario.cost_per_hour" end
  if type(scenario.gpus or 0) ~= "number" then return "scenario.gpus" end
  if type(run.server or {}) ~= "table" then return "server" end
  if not is_table_of(run.baseline_figures, "number") then return "baseline_figures" end
  if not is_table_of(shard, "number") then return "shard" end
  if
    shard and not (shard.index and shard.count and shard.index < shard.count and shard.count <= M.MAX_SHARDS)
  then
    return "shard"
  end
  return nil
end

---@class RunPart
---@field dir string
---@field run table
---@field index? integer its shard, when it is one of several

---@param dir string
---@return RunPart?
local function read_part(dir)
  local path = paths.join(dir, "run.json")
  local run = M.document(path)
  local field = run and damaged_field(run)
  if field then errors.usage("%s is damaged: `%s` is not as benchlua writes it", path, field) end
  return run and { dir = dir, run = run }
end

---@param first RunPart
---@param part RunPart
local function check_same_plan(first, part)
  local differs = first.run.shard.count ~= part.run.shard.count and "number of shards"
    or first.run.seed ~= part.run.seed and "seed"
    or first.run.salt ~= part.run.salt and "salt"
    or first.run.plan ~= part.run.plan and "scenario, parameters or start time"
    or math.abs((first.run.started_unix_s or 0) - (part.run.started_unix_s or 0)) > 1 and "start time"
  if differs then
    errors.usage(
      "%s ran a different plan from %s (another %s), so they cannot be merged; give every shard the same "
        .. "command and a fresh folder",
      part.dir,
      first.dir,
      differs
    )
  end
end

---@param dir string
---@return RunPart[] in order of their index
local function read_shards(dir)
  local parts = {}
  for _, name in ipairs(fs.list(dir) or {}) do
    local index = tonumber(name:match("^shard%-(%d+)$"))
    local part = index and read_part(paths.join(dir, name))
    if part then
      if not part.run.shard or part.run.shard.index ~= index or name ~= "shard-" .. index then
        errors.usage("%s does not hold shard %d of a run: was it copied or renamed?", part.dir, index)
      end
      part.index, parts[#parts + 1] = index, part
      check_same_plan(parts[1], part)
    end
  end
  return lists.sort_by(parts, "index")
end

---@param parts RunPart[]
---@return table run the first shard's run.json, as that of the whole
local function merged_run(parts)
  local run, present = parts[1].run, lists.set(lists.pluck(parts, "index"))
  run.shards, run.shard = { count = run.shard.count, missing = json.array({}) }, nil
  for index = 0, run.shards.count - 1 do
    if not present[index] then table.insert(run.shards.missing, index) end
  end
  return run
end

---@param indexes integer[]
---@return string
function M.name_shards(indexes)
  return "shard-" .. text.listed(indexes, ", shard-", 10)
end

---@param parts RunPart[]
---@param name string
---@param parse LineParser
---@return LineReader[]
local function open_all(parts, name, parse)
  local readers = {}
  system.descriptor_limit() -- raises it: a file of every shard is open at once
  for i, part in ipairs(parts) do
    readers[i] = lines.open(paths.join(part.dir, name), parse)
  end
  return readers
end

---@param parts RunPart[]
---@param readers LineReader[]
---@param problems string[] added to
---@param endings? table<integer, table> for requests.jsonl: each part's `end` event, which counts its records
local function note_damage(parts, readers, problems, endings)
  for i, reader in ipairs(readers) do
    local name = (parts[i].index and M.name_shards({ parts[i].index }) .. "/" or "")
      .. paths.basename(reader.path)
    local ending = endings and endings[i] or {}
    if reader.missing then
      problems[#problems + 1] = name .. " is missing"
    elseif reader.damaged > 0 then
      local skipped = format.plural(reader.damaged, "torn or damaged line")
      problems[#problems + 1] = ("%s has %s, skipped (from line %d)"):format(
        name,
        skipped,
        reader.first_damaged
      )
    elseif reader.values < (ending.records or 0) then
      problems[#problems + 1] = ("%s has only %d of the run's %d records"):format(
        name,
        reader.values,
        ending.records
      )
    elseif reader.values == 0 and ending.complete then
      -- Release 1.0 did not count its records, but a run that was completed has at least its probe's.
      problems[#problems + 1] = name .. " is empty"
    end
  end
end

---The events that stand for all the parts' end marks, and for what is missing from the folder.
---@param run table
---@param parts RunPart[]
---@param endings table<integer, table> each part's `end` event, by its position
---@param problems string[]
---@param at_s number
---@return table[]
local function closing_events(run, parts, endings, problems, at_s)
  local events, unmarked, cut_short, reason = {}, {}, {}, nil
  for i, part in ipairs(parts) do
    if not endings[i] then
      unmarked[#unmarked + 1] = part.index or 0
    elseif not endings[i].complete then
      cut_short[#cut_short + 1] = part.index
      -- When one worker fails, the others are interrupted.
      if not reason or reason == "interrupted" then reason = endings[i].reason or "the run ended early" end
    end
  end
  local function lose_shards(indexes, what)
    if #indexes == 0 then return end
    local loss = ("%s %s"):format(M.name_shards(indexes), what)
    local message = ("%s, so the load was lower than asked"):format(loss)
    events[#events + 1], reason = { type = "fault", at_s = at_s, cause = "worker", message = message }, loss
  end
  if run.shards then
    if #cut_short + #unmarked < #parts then lose_shards(cut_short, ("ended early (%s)"):format(reason)) end
    lose_shards(unmarked, "stopped without an end mark")
    lose_shards(run.shards.missing, ("of %d left no results"):format(run.shards.count))
  elseif #unmarked > 0 then
    reason = "the run has no end mark: it was killed, or is still going"
  end
  for _, problem in ipairs(problems) do
    events[#events + 1], reason =
      { type = "warning", at_s = at_s, message = problem .. "." }, reason or problem
  end
  events[#events + 1] = { type = "end", at_s = at_s, complete = not reason, reason = reason }
  return events
end

---@param run table
---@param parts RunPart[]
---@param on_request? fun(record: Record)
---@param on_event? fun(event: table)
local function replay(run, parts, on_request, on_event)
  local problems, endings, last_s = {}, {}, 0
  local records = on_request and open_all(parts, "requests.jsonl", lines.request) or {}
  if on_request then lines.merge(records, "end_s", on_request) end
  if not on_event then return end
  local readers = open_all(parts, "events.jsonl", lines.event)
  lines.merge(readers, "at_s", function(event, position)
    event.shard, last_s = parts[position].index, math.max(last_s, event.at_s)
    if event.type == "end" then
      endings[position] = event
    else
      on_event(event)
    end
  end)
  note_damage(parts, records, problems, endings)
  note_damage(parts, readers, problems)
  for _, event in ipairs(closing_events(run, parts, endings, problems, last_s)) do
    on_event(event)
  end
end

---@param dir string
---@return RunPart[]
local function find_parts(dir)
  local parts = fs.stat(paths.join(dir, "requests.jsonl")) and {} or read_shards(dir)
  return #parts > 0 and parts or { read_part(dir) }
end

---Whether a folder has raw records, and not just a summary.
---@param dir string
---@return boolean
function M.has_records(dir)
  local first = find_parts(dir)[1]
  return first ~= nil and fs.stat(paths.join(first.dir, "requests.jsonl")) ~= nil
end

---@class RunFolder
---@field run table run.json; merged shards have `shards = { count, missing }` in place of `shard`
---@field each fun(on_request?: fun(record: Record), on_event?: fun(event: table)) all requests, then
---all events (a shard's have `shard`), closed by exactly one `end`

---@param dir string
---@return RunFolder
function M.open(dir)
  local info = fs.stat(dir)
  if not info then errors.usage("there is no folder %s", dir) end
  if info and info.kind ~= "directory" then errors.usage("%s is a file: give the run's folder", dir) end
  local parts = find_parts(dir)
  if #parts == 0 then
    errors.usage(
      "%s holds no run (no run.json, no shard-I folders): give a folder such as results/TIME-NAME",
      dir
    )
  end
  local run = parts[1].index and merged_run(parts) or parts[1].run
  return {
    run = run,
    each = function(on_request, on_event)
      replay(run, parts, on_request, on_event)
    end,
  }
end

---Shows a stored run to observers, as they would have seen it live.
---@param folder RunFolder
---@param observers report.Observer[]
function M.observe(folder, observers)
  local seen = observation.new(folder.run)
  folder.each(function(record)
    observation.show(seen:read(record), observers)
  end, function(event)
    for _, observer in ipairs(observers) do
      observer:event(event)
    end
  end)
end

---Tells the summary of an INVALID run how far the client's noise can have moved its figures.
---@param dir string
---@param summary table
---@param extra_figures? Figure[] given, even if empty, by those who will decide on the run
function M.add_bounds(dir, summary, extra_figures)
  if bounds.are_needed(summary, extra_figures) then bounds.attach(summary, M.open(dir), extra_figures) end
end

---@param dir string
---@param extra_figures? Figure[] figures that the summary must provide for
---@param collector? report.Collector sees the run in the same pass
---@return table summary
---@return table run
function M.summarize(dir, extra_figures, collector)
  local folder = M.open(dir)
  local counter = summarizer.new(folder.run, extra_figures)
  M.observe(folder, { counter, collector })
  local summary = counter:conclude(collector)
  M.add_bounds(dir, summary, extra_figures)
  return summary, folder.run
end

return M
