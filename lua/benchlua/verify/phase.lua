-- One run of `verify`: a scenario whose prompts carry codes, and a count of what is wrong with its replies.
local answer_text = require("benchlua.checks.shared.answer_text")
local bl = require("benchlua")
local errors = require("benchlua.util.errors")
local loads = require("benchlua.api.load")
local log = require("benchlua.util.log")
local origins = require("benchlua.api.origins")

local LEAST_OUTPUT_TOKENS = 64
local NAMED_LEAKS = 10

---@class Findings how many replies had each fault
---@field replies integer
---@field failed integer requests that got no reply to judge
---@field wrong integer
---@field loops integer
---@field malformed integer
---@field leaks integer

---@class Phase: RunObserver
---@field name string
---@field findings Findings
---@field leaks { request: string, code_of: string }[] the first few
---@field answered table<ReplyForm, boolean> the forms that the server took
---@field private codes Codes
---@field private forms ReplyForm[] taken in turn
---@field private idle_requests? integer sent one at a time, in place of the scenario's load
local Phase = {}
Phase.__index = Phase

local no_loops, is_json, has_good_calls =
  bl.checks.no_loops(), bl.checks.json_schema(), bl.checks.tool_calls()

---@param reply bl.Reply
---@param request table
---@return boolean? well_formed
---@return string? why
local function check_form(reply, request)
  local format = request.response_format or (request.extra or {}).response_format
  if format and format.type ~= "text" and not reply.tool_calls[1] then return is_json(reply, request, {}) end
  return has_good_calls(reply, request, {})
end

---The scenario's `check`. It leaves all its findings on the request, and fails it with the worst.
---@package
---@param reply bl.Reply
---@param request table
---@return boolean? ok
---@return string? why
---@return string? code
function Phase:check(reply, request)
  local answer, calls = answer_text(reply), ""
  for _, call in ipairs(reply.tool_calls) do
    calls = calls .. "\n" .. call.arguments
  end
  local others = self.codes:found_in(reply.reasoning .. "\n" .. reply.text .. calls)
  others[request.secret_code] = nil
  local well_formed, flaw = check_form(reply, request)
  local found = {
    leaks = select(2, next(others)),
    loops = not no_loops(reply, request, {}),
    malformed = not well_formed,
    wrong = not self.codes:found_in(answer .. calls)[request.secret_code],
  }
  request.findings = found
  if found.leaks then return false, "the reply holds the code of " .. found.leaks, "leak" end
  if found.loops then return no_loops(reply, request, {}) end
  if found.malformed then return false, flaw, "malformed" end
  return not found.wrong, "the reply does not give its prompt's code", "wrong"
end

---@param record Record
---@param _ benchlua.Reply
---@param request table
function Phase:reply(record, _, request)
  local findings, found = self.findings, request.findings
  if found and found.leaks then
    findings.leaks = findings.leaks + 1
    self.leaks[#self.leaks + 1] = #self.leaks < NAMED_LEAKS
        and { request = request.label, code_of = found.leaks }
      or nil
  end
  if record.phase ~= "measure" then return end
  if not found then
    findings.failed = findings.failed + 1
    return
  end
  findings.replies, self.answered[request.tags.form] = findings.replies + 1, true
  for _, fault in ipairs({ "wrong", "loops", "malformed" }) do
    findings[fault] = findings[fault] + (found[fault] and 1 or 0)
  end
end

---@private
---@param workload DeclaredWorkload
---@param named boolean it is one of several
---@return benchlua.Dataset
function Phase:with_codes(workload, named)
  local dataset = workload.dataset
    or errors.usage("verify plants its codes in a dataset's prompts, and the scenario has no `dataset`")
  local about = origins.of(dataset) or {}
  local function item(ctx)
    local given = dataset(ctx)
    if not given then return nil end
    local label = ("%s %srequest %d"):format(self.name, named and workload.name .. " " or "", ctx.index)
    local request = self.codes:plant(given, label, self.forms[(ctx.index - 1) % #self.forms + 1])
      or errors.usage(
        "verify needs a `prompt`, or `messages` that end with the user's; item %d has neither",
        ctx.index
      )
    request.label, request.max_tokens = label, math.max(request.max_tokens or 0, LEAST_OUTPUT_TOKENS)
    return request
  end
  return bl.dataset({ name = about.name, options = about.options, size = about.size, item = item })
end

---@param scenario Scenario
function Phase:adapt(scenario)
  scenario.thresholds = {}
  for _, workload in pairs(scenario.workloads) do
    if workload.session then
      log.note_once("verify sends each item once, and does not play the scenario's session")
    end
    workload.dataset = self:with_codes(workload, scenario.names_workloads)
    workload.session, workload.slo = nil, nil
    function workload.check(reply, request)
      return self:check(reply --[[@as bl.Reply]], request)
    end
    if self.idle_requests then
      local requests =
        math.min(self.idle_requests, self.name == "idle" and workload.load.requests or math.huge)
      workload.load = loads.check({ concurrency = 1, requests = requests }, "load")
      workload.stages = loads.stages(workload.load, error, function()
        return false
      end)
    end
  end
end

local M = {}

---@param name string
---@param codes Codes
---@param forms ReplyForm[]
---@param idle_requests? integer
---@return Phase
function M.new(name, codes, forms, idle_requests)
  local findings = { replies = 0, failed = 0, wrong = 0, loops = 0, malformed = 0, leaks = 0 }
  local phase =
    { name = name, codes = codes, forms = forms, idle_requests = idle_requests, findings = findings }
  phase.leaks, phase.answered = {}, {}
  return setmetatable(phase, Phase)
end

return M
