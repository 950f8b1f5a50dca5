-- What the two runs of `verify` show: its summary.json, and the same in words.
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")
local layout = require("benchlua.report.layout")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local M = {}

local FAULTS = {
  { name = "wrong", title = "wrong answers" },
  { name = "loops", title = "loops" },
  { name = "malformed", title = "malformed JSON or tool calls" },
}
-- A sound server fails one of the tests by chance at most once in a hundred times.
local SIGNIFICANCE = 0.01 / #FAULTS
-- A model that gives fewer of its own codes back would give few of another's.
local LEAST_RECALL = 0.2

local shape = json.shape({ "format", "kind", "version", "mock", "pass", "leaks", "worse", "idle", "loaded" })

---@param count integer
---@param chosen integer
---@return number
local function log_choose(count, chosen)
  local sum = 0
  for i = 1, chosen do
    sum = sum + math.log((count - chosen + i) / i)
  end
  return sum
end

---Fisher's exact test, one-sided.
---@param idle_faults integer
---@param idle integer replies
---@param loaded_faults integer
---@param loaded integer replies
---@return number chance of so few of the faults at idle, if the load made no difference
function M.p_value(idle_faults, idle, loaded_faults, loaded)
  local faults, chance = idle_faults + loaded_faults, 0
  local all = log_choose(idle + loaded, faults)
  for at_idle = math.max(0, faults - loaded), idle_faults do
    chance = chance + math.exp(log_choose(idle, at_idle) + log_choose(loaded, faults - at_idle) - all)
  end
  return math.min(chance, 1)
end

---@param findings Findings
---@return table
local function shares_of(findings)
  local shares = { replies = findings.replies, failed = findings.failed }
  for _, fault in ipairs(FAULTS) do
    shares[fault.name] = findings[fault.name] / findings.replies
  end
  return shares
end

---@param idle Findings
---@return boolean
local function is_conclusive(idle)
  return 1 - idle.wrong / idle.replies >= LEAST_RECALL
end

---@param idle Phase
---@param loaded Phase
---@return string[]
local function warnings_of(idle, loaded)
  local warnings, before, under = json.array(), idle.findings, loaded.findings
  if not is_conclusive(before) then
    warnings[#warnings + 1] = ("The model gave its own code back in %d of %d idle replies, so a leak could go "):format(
      before.replies - before.wrong,
      before.replies
    ) .. "unseen. Try a shorter --input, or a longer --output for a model that reasons."
  end
  if before.failed + under.failed > 0 then
    warnings[#warnings + 1] = ("%d idle and %d loaded requests failed, and have no reply to judge."):format(
      before.failed,
      under.failed
    )
  end
  return warnings
end

---@param idle Phase
---@param loaded Phase both have replies
---@param mock? boolean
---@return table
function M.of(idle, loaded, mock)
  local before, under, worse = idle.findings, loaded.findings, json.array()
  for _, fault in ipairs(FAULTS) do
    local p_value = M.p_value(before[fault.name], before.replies, under[fault.name], under.replies)
    worse[#worse + 1] = p_value < SIGNIFICANCE and fault.name or nil
  end
  local examples = json.array({ unpack(idle.leaks) })
  table.move(loaded.leaks, 1, #loaded.leaks, #examples + 1, examples)
  return shape({
    format = 1,
    kind = "verify",
    version = system.version,
    mock = mock or false,
    pass = before.leaks + under.leaks == 0 and not worse[1],
    leaks = before.leaks + under.leaks,
    worse = worse,
    conclusive = is_conclusive(before),
    forms = text.sorted_keys(idle.answered),
    idle = shares_of(before),
    loaded = shares_of(under),
    leak_examples = examples,
    warnings = warnings_of(idle, loaded),
  })
end

---@param summary table
---@return string
function M.console(summary)
  local rows, problems, is_worse = { { "", "idle", "loaded", "" } }, {}, {}
  rows[2] = { "replies", format.count(summary.idle.replies), format.count(summary.loaded.replies), "" }
  for _, name in ipairs(summary.worse) do
    is_worse[name] = true
  end
  if summary.leaks > 0 then
    local first = summary.leak_examples[1]
    problems[1] = ("%s another request's code: the reply to %s has that of %s."):format(
      summary.leaks == 1 and "1 reply holds" or format.count(summary.leaks) .. " replies hold",
      first.request,
      first.code_of
    )
  end
  for _, fault in ipairs(FAULTS) do
    local before, under = format.share(summary.idle[fault.name]), format.share(summary.loaded[fault.name])
    local untested = fault.name == "malformed" and #summary.forms == 1 and summary.loaded.malformed == 0
    rows[#rows + 1] = untested and { fault.title, "-", "-", "not asked for" }
      or { fault.title, before, under, is_worse[fault.name] and "worse" or "" }
    problems[#problems + 1] = is_worse[fault.name]
        and ("Under load, %s rose from %s to %s."):format(fault.title, before, under)
      or nil
  end
  local answer = problems[1] and table.concat(problems, " ")
    or not summary.conclusive and "INCONCLUSIVE: no fault was seen, but too few answers were right to show one."
    or "No reply holds another request's code, and load made nothing worse by more than chance explains."
  local blocks = {
    layout.paragraph(
      summary.pass and "PASS  " or "FAIL  ",
      answer .. (summary.mock and " This is the MOCK." or "")
    ),
    layout.table(rows),
  }
  for _, warning in ipairs(summary.warnings) do
    blocks[#blocks + 1] = layout.paragraph("Warning  ", warning)
  end
  return layout.page(blocks)
end

return M
