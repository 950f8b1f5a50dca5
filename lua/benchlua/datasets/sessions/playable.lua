-- One play of a recorded session: the item that bl.replay gets. It holds the graph, and writes each call's request.
--
-- A call is a number, and each of its fields a column. A run may hold 300,000 calls, and with a table for each
-- the collector would take most of the script's time.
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

-- About what a call takes in memory.
local CALL_BYTES = 256

---@class Playable
---@field id string
---@field at number
---@field calls integer how many it has; parents come first
---@field count integer calls to play
---@field roots integer[]
---@field primers? integer[] what a warm-up sends in place of the session
---@field part_way? boolean
---@field held_bytes integer for the workload, which limits what is built ahead
---@field ids string[] this and the next ten are by call
---@field parents string[][]
---@field waits_for integer[] how many of them are played
---@field children integer[][]
---@field depth integer[] calls in the longest chain that ends with it
---@field delay number[]
---@field from_send table<integer, true> the delay counts from when its parent was sent, not from its end
---@field tool table<integer, true> the delay is a tool's
---@field output table<integer, integer?>
---@field fields table<integer, table|(fun(): table)|nil> of its request
---@field node table<integer, integer?> in `scope`, if its prompt is made up
---@field package text table<integer, TextCall?>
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

---@param call integer
---@return integer? tokens of its made-up prompt, as recorded
---@return integer? shared with an earlier prompt
function Playable:input(call)
  local node = self.node[call] or 0
  return self.scope.input[node], self.scope.shared[node]
end

---@param call integer
---@return bl.Request request a copy of all that was recorded of it but its `messages`
function Playable:fields_of(call)
  local fields = self.fields[call]
  if type(fields) == "function" then return fields() end
  return tables.copy(fields or NONE)
end

---@param ctx bl.Context
---@param call integer
---@param request bl.Request gains its prompt
function Playable:add_recorded_text(ctx, call, request)
  local text = self.text[call] or NONE
  request.messages = request.messages
    or text.messages
      and recorded_text.messages(text, function(author)
        return author.answer
          or {
            role = "assistant",
            content = ctx:text(self:scaled(author.output or UNKNOWN_REPLY_TOKENS), author.key),
          }
      end)
  if self.mark then recorded_text.mark(request, ctx:text(MARK_WORDS, self.mark)) end
end

---@param ctx bl.Context
---@param call integer
---@param max_tokens? integer in place of its own
---@return bl.Request
function Playable:request(ctx, call, max_tokens)
  local request, output, node, text =
    self:fields_of(call), self.output[call], self.node[call], self.text[call]
  request.node, request.parents = self.ids[call], self.parents[call]
  request.tags = { depth = depth_range(self.depth[call]) }
  if output then
    request.max_tokens, request.ignore_eos = self:scaled(output), self.options.ignore_eos or nil
  end
  request.max_tokens = max_tokens or request.max_tokens
  if node then
    local scale = self.options.scale
    request.messages, request.input_tokens = made_up.messages(ctx, self.scope, node, scale)
    request.shared_tokens = math.max(0, math.floor(self.scope.shared[node] * scale) - ctx:overhead())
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
  if text and text.live then text.sent = request end
  return request
end

---@param call integer
---@param reply bl.Reply
function Playable:answered(call, reply)
  local text = self.text[call] or NONE
  local sent = text.sent
  if not sent then return end
  text.answer, text.sent = reply.message, nil
  local messages = tables.copy(sent.messages)
  messages[#messages + 1] = reply.message -- a server caches what it generates, too
  recorded_text.remember(self.texts, { messages = messages, tools = sent.tools, model = sent.model })
end

---Drops the first calls. What the rest would find in the cache becomes the primers.
---@param rng benchlua.Rng
function Playable:start_part_way(rng)
  local first, skipped, primed = rng:int(1, self.calls), {}, {}
  self.roots, self.primers, self.count, self.part_way = {}, {}, self.calls - first + 1, first > 1
  for call = 1, first - 1 do
    skipped[self.ids[call]] = call -- ids are text, and nodes are numbers
    if self.node[call] then skipped[self.node[call]] = call end
    for _, waiting in ipairs(self.children[call]) do
      self.waits_for[waiting] = self.waits_for[waiting] - 1
    end
  end
  for call = first, self.calls do
    local node, history = self.node[call], (self.text[call] or NONE).history
    local source =
      skipped[node and self.scope.tree.base[node] or history and history.id or self.parents[call][1]]
    if source and not primed[source] then
      self.primers[#self.primers + 1], primed[source] = source, true
    end
    if self.waits_for[call] == 0 then
      -- It is met at some moment of its pause, so that the sessions do not all send at once.
      self.roots[#self.roots + 1], self.delay[call] = call, self.delay[call] * rng:float()
    end
  end
end

---The same few lists of one parent or one child come up in every session.
---@type table<string|integer, any[]>
local lone = setmetatable({}, { __mode = "v" })

---@generic T
---@param list T[]
---@return T[] equal
local function share(list)
  if #list ~= 1 then return list[1] and list or NONE end
  lone[list[1]] = lone[list[1]] or list
  return lone[list[1]]
end

---@package
---@param recorded bl.RecordedCall
---@param places table<string, integer> of the calls so far, by id
---@return integer call
function Playable:add(recorded, places)
  local call, parents, depth = self.calls + 1, recorded.parents or NONE, 1
  for _, id in ipairs(parents) do
    local parent = places[id]
    self.children[parent] = share({ call, unpack(self.children[parent]) })
    depth = math.max(depth, self.depth[parent] + 1)
  end
  self.calls, places[recorded.id], self.ids[call] = call, call, tostring(recorded.id)
  self.parents[call], self.waits_for[call] = parents[1] and share(parents) or parents, #parents
  self.children[call], self.depth[call], self.delay[call] = NONE, depth, recorded.delay
  self.output[call] = recorded.output_tokens or recorded.input_tokens and 1
  if not parents[1] then self.roots[#self.roots + 1] = call end
  -- Assigning nil would take room too.
  if recorded.gap then self.from_send[call] = true end
  if recorded.tool then self.tool[call] = true end
  local fields = recorded.request
  if fields and (type(fields) == "function" or next(fields)) then self.fields[call] = fields end
  return call
end

---@package
---@param graph bl.Graph
---@param places table<string, integer>
---@param key number of its play
function Playable:link_texts(graph, places, key)
  local by_id = {}
  for _, recorded in ipairs(graph.calls) do
    local id = recorded.id --[[@as string]]
    local text = { id = id, key = child(key, id), output = recorded.output_tokens }
    by_id[id] = text
    if places[id] then self.text[places[id]] = text end
    if not recorded.input_tokens then recorded_text.link(text, recorded, by_id) end
  end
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
  local self =
    setmetatable({ id = graph.id, calls = 0, options = play.options, texts = play.texts }, Playable)
  local places, first_node, has_messages = {}, play.scope.tree.count + 1, false
  self.mark, self.scope, self.held_bytes = play.mark, play.scope, #graph.calls * CALL_BYTES
  for _, name in ipairs({ "ids", "parents", "waits_for", "children", "depth", "delay", "output", "node" }) do
    self[name] = new_table(#graph.calls, 0)
  end
  self.roots, self.from_send, self.tool, self.fields, self.text = {}, {}, {}, {}, {}
  for _, recorded in ipairs(graph.calls) do
    local call = not recorded.left_out and self:add(recorded, places)
    if call and recorded.input_tokens then
      local history, key = self.node[places[recorded.history]], child(play.key, recorded.id)
      self.node[call] = made_up.link(play.scope, recorded, graph.block_tokens or 1, key, history, first_node)
    end
    for _, message in ipairs(recorded.messages or NONE) do
      self.held_bytes = self.held_bytes
        + (type(message.content) == "string" and #message.content or CALL_BYTES)
    end
    has_messages = has_messages or recorded.messages ~= nil
  end
  if has_messages then self:link_texts(graph, places, play.key) end
  self.count = self.calls
  return self
end
