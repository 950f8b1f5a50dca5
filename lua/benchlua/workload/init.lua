-- A workload during a run: it turns arrivals into requests or sessions, and knows which are still open.
--
-- An arrival without a session is one request, which waits for its slot on the wire: no Lua stands
-- between a slot's end and its next request. A session waits there as a ticket, and then runs here.
local Exchange = require("benchlua.client.exchange")
local counts = require("benchlua.reply.counts")
local end_trace = require("benchlua.util.end_trace")
local errors = require("benchlua.util.errors")
local fresh_prefix = require("benchlua.workload.fresh_prefix")
local http = require("benchlua.client.http")
local item_sources = require("benchlua.workload.items")
local measure = require("benchlua.client.measure")
local plans = require("benchlua.workload.plan")
local replicas = require("benchlua.client.replicas")
local requests = require("benchlua.api.request")
local sessions = require("benchlua.workload.session")
local tables = require("benchlua.util.tables")
local tags = require("benchlua.client.tags")
local text = require("benchlua.util.text")

local NO_LIMIT = 2 ^ 30
local SESSIONS_PER_SIZING = 4

---What a workload needs of its run.
---@class WorkloadHost
---@field scenario Scenario
---@field client Client
---@field wants_prompts? boolean an observer reads what requests held
---@field keeper? Keeper
---@field record fun(self: any, record: Record, reply: benchlua.Reply?, request: benchlua.Request?)
---@field event fun(self: any, event: table)

---@class Workload: DeclaredWorkload, ExchangeOwner
---@field run WorkloadHost
---@field peers table<string, Workload> all of the run's, by name
---@field own_target Target the first one, if each request names its own
---@field gate integer on the wire, which holds its slots
---@field items Items
---@field plan Plan
---@field feeder? Feeder once its load has begun
---@field open integer arrivals that have not ended
---@field queued integer how many went to the gate
---@field branches integer of its sessions, which have not returned
---@field body_bytes number of an arrival that waits; it follows a rise at once, and a fall slowly
---@field origin_s number the start of measurement
---@field sessions table<Session, true> the open ones
---@field contexts table<string, function> makers of a session's ctx, by item phase
---@field package automatic table<Stage, table<string, table>> tags by stage and target
local Workload = {}
Workload.__index = Workload

---@param name? string
---@return Target
function Workload:target_named(name)
  local targets = self.run.client.targets
  local target = targets[name or self.target]
  if target then return target end
  local names = text.sorted_keys(targets)
  if name then errors.misuse("there is no target `%s`; %s", name, text.suggest(name, names)) end
  return errors.misuse("a request must name its `target`: one of %s", table.concat(names, ", "))
end

---@param stage Stage
---@param target? Target
---@return table<string, string> tags that need no word from the user; the table is shared
function Workload:automatic_tags(stage, target)
  local by_target, name, scenario =
    self.automatic[stage] or {}, target and target.name or "", self.run.scenario
  self.automatic[stage] = by_target
  by_target[name] = by_target[name]
    or {
      workload = scenario.names_workloads and self.name or nil,
      target = scenario.names_targets and target and name or nil,
      stage = stage.name,
    }
  return by_target[name]
end

---@param item any
---@return table row of the file that it came from, or else the item itself
local function row_of(item)
  if type(item) ~= "table" then return { prompt = item } end
  return type(item.row) == "table" and item.row or item
end

---Makes a request's bytes, and the exchange that will measure its reply.
---@param given any what the user wants sent
---@param entry ItemEntry of its arrival
---@param stage Stage
---@param index integer
---@param turn integer
---@param due_s? number nil: when its slot frees
---@param on_reply? fun(reply: benchlua.Reply?, end_s: number)
---@return Exchange exchange
---@return Prepared prepared
function Workload:prepare(given, entry, stage, index, turn, due_s, on_reply)
  local request, probes = requests.check(given, index), stage.phase == "probe"
  end_trace()
  local target = self:target_named(request.target)
  local prefix = self.items:fresh_prefix(stage.item_phase, index, entry.generated)
  if prefix and not request.salted then fresh_prefix.apply(request, prefix, target:text_source()) end
  local replica = (target.replicas or target.session_header)
    and replicas.route(target, request, index, turn, self.items:session_prefix(stage.item_phase))
  local history_share = turn == 1
    and request.messages
    and request.messages[2]
    and requests.history_share(request.messages)
  local prepared, own_tags =
    http.prepare(replica or target, request, self.session and not probes and entry or nil),
    self:automatic_tags(stage, target)
  local is_read = probes or self.check ~= nil or self.session ~= nil
  -- The wire has its copy, and thousands may be open.
  if not (probes or self.check or self.run.wants_prompts) then
    counts.forget_prompt(request, target, #prepared.body)
  end
  prepared.shortens_vectors = not is_read and target.backend.counts_vectors == target.backend.decode
  own_tags = tags.merge(own_tags, request.tags)
  if self.session and not (probes or request.node) then
    own_tags = tables.merge({ turn = tostring(turn) }, own_tags)
  end
  local exchange = {
    owner = self,
    client = self.run.client,
    target = target,
    request = request,
    framing = prepared.framing,
    state = prepared.state,
    phase = stage.phase,
    index = index,
    turn = turn,
    pacing = turn == 1 and stage.pacing or "turn",
    due_s = due_s,
    tags = own_tags,
    check = not probes and self.check or nil,
    row = self.check and row_of(entry.item),
    sent = self.run.keeper and self.run.keeper:excerpt(http.readable_body(prepared)),
    on_reply = on_reply,
    entry = not on_reply and entry.reusable and entry or nil,
    keyed_tokens = entry.keyed_tokens,
    history_share = history_share,
    own_headers = request.headers,
    wants_headers = is_read,
    trace = probes and stage.trace and require("benchlua.client.http_trace").new() or nil,
    out = nil,
    error_s = 0,
    harmed = 0,
  }
  if prepared.channel then return require("benchlua.client.turn").new(exchange, prepared), prepared end
  return setmetatable(exchange, Exchange), prepared
end

---@param value any
---@param seen table<table, true>
---@return integer bytes that it takes, roughly
local function size_of(value, seen)
  if type(value) ~= "table" or seen[value] then return type(value) == "string" and #value or 8 end
  if getmetatable(value) and rawget(value, "held_bytes") then return value.held_bytes end -- it shares much with others
  local bytes = 0
  seen[value] = true
  for _, member in pairs(value) do
    bytes = bytes + size_of(member, seen)
  end
  return bytes
end

---@package
---@param bytes integer
function Workload:note_size(bytes)
  self.body_bytes = math.max(bytes, self.body_bytes + (bytes - self.body_bytes) / 8)
end

---Starts an arrival. A signature must be made shortly before its send, so a signed request runs as a session.
---@param stage Stage
---@param index integer
---@param entry ItemEntry
---@param due_s number
---@param slots? integer
function Workload:start(stage, index, entry, due_s, slots)
  local client, item = self.run.client, entry.item
  local target = client.targets[type(item) == "table" and item.target or self.target]
  local fixed_due_s = stage.pacing == "schedule" and due_s or nil
  if self.session or target and target.sign then
    local session = sessions.new(self, stage, index, entry, fixed_due_s, slots ~= nil)
    self.sessions[session], self.open = true, self.open + 1
    if self.queued % SESSIONS_PER_SIZING == 0 then self:note_size(size_of(item, {})) end
    if not slots then return session:start(due_s) end
    client.loop.wire:command("ticket", self.gate, due_s, stage.number, slots, session)
  else
    local outer = errors.blame(self.items.author)
    local exchange, prepared = self:prepare(item, entry, stage, index, 1, fixed_due_s)
    errors.blame(outer)
    self.open = self.open + 1
    self:note_size(#prepared.body)
    client:submit(exchange, prepared, due_s, self.gate, slots or NO_LIMIT, stage.number, false)
  end
  self.queued = self.queued + 1
end

---Records an arrival whose time came, and which was never started.
---@param stage Stage
---@param index integer
---@param due_s number
---@param end_s number
function Workload:give_up(stage, index, due_s, end_s)
  local arrival = { index = index, phase = stage.phase, turn = 1, pacing = "schedule", due_s = due_s }
  arrival.tags = self:automatic_tags(stage)
  local record = measure.new_record(arrival, { end_s = math.max(due_s, end_s) } --[[@as any]])
  record.unsent = true
  self.run:record(record)
end

---@param exchange Exchange
---@param record? Record
---@param reply? benchlua.Reply nil if the request was never sent
---@param end_s number
function Workload:on_exchange(exchange, record, reply, end_s)
  if record then self.run:record(record, reply, exchange.request) end
  if record and reply and exchange.sent then
    self.run.keeper:add(record, reply, exchange.request, exchange.sent)
  end
  if exchange.on_reply then return exchange.on_reply(reply, end_s) end
  self.open = self.open - 1
  if not reply and exchange.entry then self.feeder:put_back(exchange.index, exchange.entry) end
end

---@param session Session
---@param started boolean false if its stage or the load ended while it waited for a slot
function Workload:on_session(session, started)
  self.sessions[session], self.open = nil, self.open - 1
  if started then return end
  if self.stop and session.due_s and session.due_s <= self.stop.at_s then
    self:give_up(session.stage, session.index, session.due_s, self.stop.at_s)
  elseif session.entry.reusable then
    self.feeder:put_back(session.index, session.entry)
  end
end

---@return boolean running it has arrivals to come, or open ones
function Workload:is_running()
  return self.feeder ~= nil and not self.stop and (self.open > 0 or self.feeder:has_more())
end

---Ends all that is open or still to come.
---@param stop Stop
function Workload:abort(stop)
  if self.stop or not self.feeder then return end
  self.stop = stop
  for session in pairs(self.sessions) do
    session:drop(stop)
  end
  self.run.client.loop.wire:command("abort", self.gate, math.min(0, stop.at_s))
  self.feeder:abort(stop.at_s)
end

---Gives a load without an end the size of its dataset.
function Workload:settle_end()
  local last = self.stages[#self.stages]
  if last.requests or last.duration then return end
  last.requests = self.items:size()
  if self.items:is_endless() and not (last.pacing == "schedule" and self.load.arrivals and not last.rate) then
    errors.usage("the load has no end: give it `requests` or `duration`, or use --requests or --duration")
  end
end

local M = {}

---@param run WorkloadHost
---@param options RunOptions
---@return Workload[] workloads in the order of their names
function M.all(run, options)
  local list, peers, targets = {}, {}, run.client.targets
  for i, name in ipairs(text.sorted_keys(run.scenario.workloads)) do
    local self = setmetatable(tables.copy(run.scenario.workloads[name]), Workload) --[[@as Workload]]
    self.run, self.peers, self.gate, self.sessions, self.automatic = run, peers, i - 1, {}, {}
    self.open, self.queued, self.branches, self.body_bytes, self.origin_s = 0, 0, 0, 1024, 0
    self.own_target = targets[self.target or text.sorted_keys(targets)[1]]
    self.items = item_sources.new(self, options)
    self.plan = plans.new(self, self.items, options.seed, options.shard)
    self.contexts = {
      warmup = self.items:contexts("warmup", "session", sessions.methods),
      measure = self.items:contexts("measure", "session", sessions.methods),
    }
    list[i], peers[name] = self, self
  end
  return list
end

return M
