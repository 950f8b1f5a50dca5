-- Reads a run's folder, or its shards as one run. A folder is only ever data: nothing in it is run,
-- and no path in it is followed.
local bounds = require("benchlua.metrics.bounds")
local errors = require("benchlua.util.errors")
local format = require("benchlua.metrics.format")
local fs = require("benchlua.native.fs")
local lines = require("benchlua.results.lines")
local observation = require("benchlua.record.observation")
local paths = require("benchlua.util.paths")
local run_parts = require("benchlua.results.parts")
local summarizer = require("benchlua.results.summarizer")
local system = require("benchlua.native.system")

local M = {}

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
    local name = (parts[i].index and run_parts.name_shards({ parts[i].index }) .. "/" or "")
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
    local loss = ("%s %s"):format(run_parts.name_shards(indexes), what)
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

---Whether a folder has raw records, and not just a summary.
---@param dir string
---@return boolean
function M.has_records(dir)
  local first = run_parts.find(dir)[1]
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
  local parts = run_parts.find(dir)
  if #parts == 0 then
    errors.usage(
      "%s holds no run (no run.json, no shard-I folders): give a folder such as results/TIME-NAME",
      dir
    )
  end
  local run = parts[1].index and run_parts.merged_run(parts) or parts[1].run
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
