-- One play of a recorded session: the item that bl.replay gets. It holds the graph, and writes each call's request.
local log = require("benchlua.util.log")
local made_up = require("benchlua.datasets.sessions.made_up")
local new_table = require("table.new")
local recorded_text = require("benchlua.datasets.sessions.recorded_text")
local tables = require("benchlua.util.tables")
local child = require("benchlua.native.rng").child

local NONE = {}
local MARK_WORDS = 8
-- Stands in for a reply that was neither recorded nor played.
local UNKNOWN_REPLY_TOKENS = 64

---@class PlayableCall: MadeUp
---@field id string
---@field parents string[]
---@field waits_for integer how many of them are played
---@field children PlayableCall[]
---@field depth integer calls in the longest chain that ends with it
---@field delay number
---@field from_send? boolean the delay counts from when its parent was sent, not from its end
---@field tool? boolean the delay is a tool's
---@field fields? table|fun(): table of its request
---@field messages? table[] this and the rest are for recorded text
---@field history? PlayableCall
---@field replies? table<integer, PlayableCall> whose replies take the place of some of its messages
---@field answer? table the message that stands for its reply
---@field sent? bl.Request while it waits for a reply that is needed
---@field live? boolean its reply is needed, once there is one

---@class Playable
---@field id string
---@field at number
---@field calls PlayableCall[] parents first
---@field roots PlayableCall[]
---@field count integer calls to play
---@field primers? PlayableCall[] what a warm-up sends in place of the session
---@field part_way? boolean
---@field package options AgentsOptions
---@field package scope BlockScope
---@field package texts PrefixTree the recorded prompts that this round has sent
---@field package mark? number the key of words that go before recorded text
local Playable = {}
Playable.__index = Playable

---@param depth integer
---@return string such as "5-8"
local function depth_range(depth)
  local high = 2 ^ math.ceil(math.log(depth, 2) - 1e-9)
  return high <= 2 and tostring(depth) or ("%d-%d"):format(high / 2 + 1, high)
end

---@param tokens integer as recorded
---@return integer
function Playable:scaled(tokens)
  return math.max(1, math.floor(tokens * self.options.scale))
end

---@param call PlayableCall
---@return bl.Request request a copy of all that was recorded of it but its `messages`
function Playable.fields_of(_, call)
  local fields = call.fields
  if type(fields) == "function" then return fields() end
  return tables.copy(fields or NONE)
end

---@param ctx bl.Context
---@param call PlayableCall
---@param request bl.Request gains its prompt
function Playable:add_recorded_text(ctx, call, request)
  request.messages = request.messages
    or call.messages
      and recorded_text.messages(call, function(author)
        return author.answer
          or {
            role = "assistant",
            content = ctx:text(self:scaled(author.output or UNKNOWN_REPLY_TOKENS), author.key),
          }
      end)
  if self.mark then recorded_text.mark(request, ctx:text(MARK_WORDS, self.mark)) end
end

---@param ctx bl.Context
---@param call PlayableCall
---@param max_tokens? integer in place of its own
---@return bl.Request
function Playable:request(ctx, call, max_tokens)
  local request = self:fields_of(call)
  request.node, request.parents, request.tags = call.id, call.parents, { depth = depth_range(call.depth) }
  if call.output then
    request.max_tokens, request.ignore_eos = self:scaled(call.output), self.options.ignore_eos or nil
  end
  request.max_tokens = max_tokens or request.max_tokens
  if call.input then
    request.messages, request.input_tokens = made_up.messages(ctx, self.scope, call, self.options.scale)
    request.shared_tokens = math.max(0, math.floor(call.shared * self.options.scale) - ctx:overhead())
    request.salted = true
    return request
  end
  self:add_recorded_text(ctx, call, request)
  ---@cast ctx benchlua.Context
  if request.prompt and ctx.target.backend_name == "openai-chat" then
    log.warn_once(
      "replay prompt",
      "a recorded `prompt` goes as a chat message; to send it as it is, give --backend openai"
    )
  end
  request.shared_fraction = recorded_text.remember(self.texts, request)
  if call.live then call.sent = request end
  return request
end

---@param call PlayableCall
---@param reply bl.Reply
function Playable:answered(call, reply)
  local sent = call.sent
  if not sent then return end
  call.answer, call.sent = reply.message, nil
  local messages = tables.copy(sent.messages)
  messages[#messages + 1] = reply.message -- a server caches what it generates, too
  recorded_text.remember(self.texts, { messages = messages, tools = sent.tools, model = sent.model })
end

---Drops the first calls. What the rest would find in the cache becomes the primers.
---@param rng benchlua.Rng
function Playable:start_part_way(rng)
  local first, skipped, primed = rng:int(1, #self.calls), {}, {}
  self.roots, self.primers, self.count, self.part_way = {}, {}, #self.calls - first + 1, first > 1
  for place, call in ipairs(self.calls) do
    if place < first then
      skipped[call], skipped[call.id] = true, call
      for _, waiting in ipairs(call.children) do
        waiting.waits_for = waiting.waits_for - 1
      end
    else
      local source = call.base or call.history or not call.input and skipped[call.parents[1] or ""] ---@type any
      if source and skipped[source] and not primed[source] then
        self.primers[#self.primers + 1], primed[source] = source, true
      end
      if call.waits_for == 0 then
        -- It is met at some moment of its pause, so that the sessions do not all send at once.
        self.roots[#self.roots + 1], call.delay = call, call.delay * rng:float()
      end
    end
  end
end

---@param call PlayableCall
---@param recorded bl.RecordedCall
---@param by_id table<string, PlayableCall>
local function link_text(call, recorded, by_id)
  call.messages, call.answer = recorded.messages, recorded.answer
  call.history = recorded.history and by_id[recorded.history]
  if call.history and not call.history.answer then call.history.live = true end
  for place, id in pairs(recorded.replies or NONE) do
    local author = by_id[tostring(id)]
    call.replies = call.replies or {}
    call.replies[place], author.live, author.answer = author, true, recorded.messages[place]
  end
end

---A run may hold 300,000 calls, and the same few lists of parents come up in every session.
---@type table<string, string[]>
local lone_parents = setmetatable({}, { __mode = "v" })

---@param recorded bl.RecordedCall
---@param key number of its play
---@return PlayableCall
local function new_call(recorded, key)
  local call, parents = new_table(0, 16), recorded.parents --[[@as string[] ]]
  if #parents == 1 then
    parents = lone_parents[parents[1]] or parents
    lone_parents[parents[1]] = parents
  end
  call.id, call.parents, call.waits_for, call.children = recorded.id, parents, #parents, NONE
  call.key, call.delay, call.depth = child(key, call.id), recorded.delay, 1
  -- Assigning nil would take room too.
  if recorded.input_tokens then call.input = recorded.input_tokens end
  if recorded.output_tokens then call.output = recorded.output_tokens end
  if recorded.gap then call.from_send = true end
  if recorded.tool then call.tool = true end
  if recorded.request then call.fields = recorded.request end
  return call
end

---@class Play
---@field options AgentsOptions
---@field key number differs between plays
---@field scope BlockScope
---@field texts PrefixTree
---@field mark? number

---@param graph bl.Graph checked and fitted
---@param play Play
---@return Playable
return function(graph, play)
  local self = { id = graph.id, calls = {}, roots = {}, options = play.options, texts = play.texts }
  local by_id, in_session = {}, {}
  self.mark = play.mark
  -- A session's own tree has done its work once the calls are linked.
  self.scope = { key = play.scope.key, block_tokens = play.scope.block_tokens }
  for _, recorded in ipairs(graph.calls) do
    local call = new_call(recorded, play.key)
    if not call.input then
      link_text(call, recorded, by_id)
    elseif not recorded.left_out then
      local history = recorded.history and by_id[recorded.history]
      made_up.link(play.scope, call, recorded, in_session[history] and history or nil, in_session)
      in_session[call], call.output = true, call.output or 1
    end
    by_id[call.id] = call
    for _, id in ipairs(not recorded.left_out and call.parents or NONE) do
      local parent = by_id[id]
      parent.children, call.depth = { call, unpack(parent.children) }, math.max(call.depth, parent.depth + 1)
    end
    if not recorded.left_out then
      self.calls[#self.calls + 1], self.roots[#self.roots + 1] = call, call.waits_for == 0 and call or nil
    end
  end
  self.count = #self.calls
  return setmetatable(self, Playable)
end
