-- Takes one workload's requests to the wire: chooses the target, builds the bytes, and tags them.
local errors = require("benchlua.util.errors")
local exchanges = require("benchlua.client.exchange")
local http = require("benchlua.client.http")
local openings = require("benchlua.workload.fresh_prefix")
local requests = require("benchlua.api.request")
local tags = require("benchlua.client.tags")
local text = require("benchlua.util.text")

---@class Sender
---@field workload Workload
---@field items Items
---@field target Target its own, or the first if each request names one
---@field gate integer
---@field scenario Scenario
---@field private targets table<string, Target>
---@field private desk Desk
---@field private automatic table<Stage, table<string, table>> tags by stage and target
local Sender = {}
Sender.__index = Sender

---@param name? string
---@return Target
function Sender:target_named(name)
  local target = self.targets[name or self.workload.target]
  if target then return target end
  local names = text.sorted_keys(self.targets)
  if name then errors.misuse("there is no target `%s`; %s", name, text.suggest(name, names)) end
  return errors.misuse("a request must name its `target`: one of %s", table.concat(names, ", "))
end

---@param stage Stage
---@param target? Target
---@return table<string, string> tags that the runner adds; the table is shared
function Sender:automatic_tags(stage, target)
  local by_target, name = self.automatic[stage], target and target.name or ""
  if not by_target then
    by_target = {}
    self.automatic[stage] = by_target
  end
  by_target[name] = by_target[name]
    or {
      workload = self.scenario.names_workloads and self.workload.name or nil,
      target = self.scenario.names_targets and target and name or nil,
      stage = stage.name,
    }
  return by_target[name]
end

---@param given any what the user wants sent
---@param stage Stage
---@param index integer
---@param made? Made
---@return Exchange exchange whose `pacing` and `owner` are the caller's to set
---@return Prepared prepared
function Sender:prepare(given, stage, index, made)
  local request = requests.check(given, index)
  local target = self:target_named(request.target)
  local opening = self.items:opening(stage.rehearsal and stage.phase or "measure", index, made)
  if opening then openings.apply(request, opening, target:text_source()) end
  local prepared, desk, check = http.prepare(target, request), self.desk, self.workload.check
  local shown = check or desk.on_reply or self.workload.session
  if request.input_tokens and not shown then
    request.prompt, request.messages = nil, nil -- the wire has its copy, and thousands may be open
  end
  local exchange = exchanges.new({
    desk = desk,
    target = target,
    request = request,
    framing = prepared.framing,
    phase = stage.phase,
    index = index,
    turn = 1,
    tags = tags.merge(self:automatic_tags(stage, target), request.tags),
    check = check,
    wants_headers = (check or self.workload.session) ~= nil,
    pacing = nil,
    owner = nil,
    due_s = nil,
    out = nil,
    error_s = 0,
    harmed = 0,
  })
  if request.headers then exchange.own_headers = request.headers end
  return exchange, prepared
end

local M = {}

---@param scenario Scenario
---@param targets table<string, Target>
---@param desk Desk
---@param options { seed: integer, salt: string, fresh_opening: boolean? }
---@return Sender[] senders one for each workload, by name
function M.all(scenario, targets, desk, options)
  local senders = {}
  for i, name in ipairs(text.sorted_keys(scenario.workloads)) do
    local workload = scenario.workloads[name]
    local target = targets[workload.target or text.sorted_keys(targets)[1]]
    local family = { seed = options.seed, salt = options.salt, workload = name, target = target }
    for _, stage in ipairs(workload.stages) do
      if stage.requests and not stage.rehearsal then
        family.requests = (family.requests or 0) + stage.requests
      end
    end
    senders[i] = setmetatable({
      scenario = scenario,
      workload = workload,
      targets = targets,
      target = target,
      desk = desk,
      gate = i - 1,
      items = require("benchlua.workload.items").new(workload.dataset, family, options.fresh_opening),
      automatic = {},
    }, Sender)
  end
  return senders
end

---Gives a load without an end the size of its dataset.
---@param sender Sender
function M.settle_end(sender)
  local stages, items = sender.workload.stages, sender.items
  local last = stages[#stages]
  if last.requests or last.duration then return end
  last.requests = items:size()
  if items:is_endless() and not (last.scheduled and sender.workload.load.arrivals and not last.rate) then
    errors.usage("the load has no end: give it `requests` or `duration`, or use --requests or --duration")
  end
end

return M
