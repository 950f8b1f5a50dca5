-- CSV for spreadsheets and data frames: the figures, or one row for each request.
local digest_tables = require("benchlua.report.digest_tables")
local figures = require("benchlua.metrics.figures")
local lists = require("benchlua.util.lists")
local observation = require("benchlua.record.observation")
local quantities = require("benchlua.metrics.quantities")
local record_fields = require("benchlua.record.fields")
local secrets = require("benchlua.util.secrets")
local soundness = require("benchlua.metrics.soundness")
local text = require("benchlua.util.text")

local STATISTICS = { "count", "mean", "std", "min", "p50", "p90", "p95", "p99", "max" }
local MAX_TAG_COLUMNS = 50

-- A request's row begins with these, so that a script that reads columns by position keeps working.
-- stylua: ignore
local REQUEST_COLUMNS = {
  "index", "phase", "session", "turn", "ok", "cancelled", "unsent", "status", "due_s", "sent_s", "end_s",
  "ttft_ms", "e2el_ms", "input_tokens", "output_tokens", "cached_tokens", "finish_reason", "tpot_ms",
  "error_kind", "error_message",
}
-- After the tags come these, and every other field of the record that fits a cell.
local LATER_COLUMNS = { "unsound", "error_code", "wait_ms" }
for _, declared in ipairs(record_fields.LIST) do
  local kind = declared.schema.type
  local listed = declared.name == "unsound" or lists.contains(REQUEST_COLUMNS, declared.name)
  if not listed and kind ~= "object" and kind ~= "array" then table.insert(LATER_COLUMNS, declared.name) end
end

---A spreadsheet runs text that starts like a formula, so an apostrophe goes before it; also after a
---semicolon, where a spreadsheet in many countries starts a new cell.
---@param value any
---@return string
local function field(value)
  if type(value) == "number" then return math.abs(value) < math.huge and ("%.12g"):format(value) or "" end
  if value == nil or type(value) == "boolean" then return value == nil and "" or tostring(value) end
  local words = text.printable(secrets.redact(tostring(value)))
  words = words:gsub('^[%s"]*[=+@-]', "'%0"):gsub(';([%s"]*[=+@-])', ";'%1")
  return words:find('[",;]') and '"' .. words:gsub('"', '""') .. '"' or words
end

---@param values any[]
---@param count integer
---@return string
local function line(values, count)
  local fields = {}
  for i = 1, count do
    fields[i] = field(values[i])
  end
  return table.concat(fields, ",") .. "\r\n"
end

---@param reasons table<string, string> by figure
---@return string such as "itl:buffering tpot:buffering"
local function unsound_cell(reasons)
  local parts = text.sorted_keys(reasons)
  for i, figure in ipairs(parts) do
    parts[i] = figure .. ":" .. reasons[figure]
  end
  return table.concat(parts, " ")
end

---Every figure that some group has, under a name that a threshold would take too.
---@param groups table[]
---@return string[]
local function figure_names(groups)
  local candidates, open = lists.pluck(figures.SCALARS, "name"), {}
  for _, group in ipairs(groups) do
    for _, section in ipairs({ "custom", "server" }) do
      for name in pairs(group[section] or {}) do
        open[section .. "." .. name] = figures.parse(section .. "." .. name .. ".mean") and true
      end
    end
  end
  for _, base in ipairs(lists.append(lists.pluck(figures.DISTRIBUTIONS, "key"), text.sorted_keys(open))) do
    for _, statistic in ipairs(STATISTICS) do
      candidates[#candidates + 1] = base .. "." .. statistic
    end
  end
  return lists.map(candidates, function(name)
    local witness = name:gsub("%.count$", ".mean") -- a count is 0, never absent
    for _, group in ipairs(groups) do
      if figures.value(group, witness) then return name end
    end
  end)
end

---@param head string[] the columns before the figures
---@param labels any[][] their values for each group
---@param groups table[]
---@return string
local function figure_table(head, labels, groups)
  local names, first = figure_names(groups), #head
  local parsed = figures.parse_all(names)
  lists.append(head, names, { "unsound" })
  local lines = { line(head, #head) }
  for i, group in ipairs(groups) do
    for j, figure in ipairs(parsed) do
      labels[i][first + j] = figures.value(group, figure)
    end
    labels[i][#head] = unsound_cell(select(2, soundness.marked(group)))
    lines[i + 1] = line(labels[i], #head)
  end
  return table.concat(lines)
end

---@param summary table
---@param of_requests? boolean leave out the tags of scraped or recorded values alone
---@return string[]
local function telling_tags(summary, of_requests)
  local keys = {}
  for _, key in ipairs(text.sorted_keys(summary.by_tag)) do
    local groups, requests = 0, 0
    for _, group in pairs(summary.by_tag[key]) do
      groups, requests = groups + 1, requests + group.requests.sent + group.requests.unsent
    end
    keys[#keys + 1] = (requests > 0 or groups > 1 and not of_requests) and key or nil
  end
  return keys
end

---@param name string?
---@param summary table
---@param ... any
---@return any[] cells that start a row: the run's name, how far it can be trusted, and the rest
local function standing(name, summary, ...)
  return { name, summary.mock, summary.verdict.valid, summary.complete, summary.overloaded, ... }
end

local csv = {}

---A row for the whole run, then one for each value of each tag.
---@param summary table
---@return string
function csv.run(summary)
  local labels, groups = { standing(summary.name, summary) }, { summary }
  for _, key in ipairs(telling_tags(summary)) do
    for _, value in ipairs(digest_tables.tag_values(summary, key)) do
      labels[#labels + 1] = standing(summary.name, summary, key, value)
      groups[#groups + 1] = summary.by_tag[key][value]
    end
  end
  return figure_table(
    { "name", "mock", "valid", "complete", "overloaded", "tag", "tag_value" },
    labels,
    groups
  )
end

---@param study table
---@return string
local function differences(study)
  local head = { "figure", "unit", "a", "b", "change", "low", "high", "p", "verdict", "note" }
  local lines = { line(head, #head) }
  for i, difference in ipairs(study.differences) do
    local values = {}
    for j, key in ipairs(head) do
      values[j] = difference[key]
    end
    lines[i + 1] = line(values, #head)
  end
  return table.concat(lines)
end

---A row for each run; for a comparison, one for each difference.
---@param study table
---@return string
function csv.study(study)
  if study.differences then return differences(study) end
  local head, labels = { "dir", "mock", "valid", "complete", "overloaded", "pass" }, {}
  for i, point in ipairs(study.points) do
    labels[i] = standing(point.dir, point.summary, point.pass)
    for j, name in ipairs(study.over or {}) do
      labels[i][#head + j] = point.params[name]
    end
  end
  return figure_table(lists.append(head, study.over), labels, lists.pluck(study.points, "summary"))
end

---@param tags string[] those that get a column
---@return string[] head
---@return (fun(seen: Observation): any)[] readers
local function request_columns(tags)
  local head, readers = {}, {}
  ---@param read fun(seen: Observation): any
  local function column(name, read)
    head[#head + 1], readers[#head + 1] = name, read
  end
  local function member(name, holder, key)
    column(name, function(seen)
      return (seen.record[holder] or {})[key]
    end)
  end
  local function named(names)
    for _, name in ipairs(names) do
      if name:find("^error_") then
        member(name, "error", name:sub(#"error_" + 1))
      else
        column(name, function(seen)
          if name == "unsound" then return unsound_cell(seen.unsound) end
          return seen[name] or seen.record[name]
        end)
      end
    end
  end
  named(REQUEST_COLUMNS)
  for i, key in ipairs(tags) do
    if i <= MAX_TAG_COLUMNS then member("tag." .. key, "tags", key) end
  end
  named(LATER_COLUMNS)
  for _, quantity in ipairs(quantities.LIST) do
    member(quantity.name, "quantities", quantity.name)
  end
  return head, readers
end

---@class ExportedRun
---@field summary table
---@field each fun(on_request: fun(record: Record))
---@field labels? any[] its values for the first columns

---Streams a row for each request of every phase, of one run or of all those of a study.
---@param runs ExportedRun[]
---@param labels string[] the first columns, which tell the runs apart
---@param write fun(chunk: string)
function csv.requests(runs, labels, write)
  local tags, first = {}, #labels
  for _, run in ipairs(runs) do
    lists.append(tags, telling_tags(run.summary, true))
  end
  local names, readers = request_columns(text.sorted_keys(lists.set(tags)))
  local head = lists.append({}, labels, names)
  write(line(head, #head))
  for _, run in ipairs(runs) do
    local seen, values = observation.new({}), run.labels or {}
    run.each(function(record)
      seen:read(record)
      for i, read in ipairs(readers) do
        values[first + i] = read(seen)
      end
      write(line(values, #head))
    end)
  end
end

csv.line = line

return csv
