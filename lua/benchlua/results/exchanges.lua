-- What was said: prompts and replies, in a file of their own that no summary, page or export reads.
local buffer = require("string.buffer")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local heap = require("benchlua.util.heap")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local secrets = require("benchlua.util.secrets")
local writers = require("benchlua.native.writer")

local M = { FILE = "exchanges.jsonl", SLOWEST = 20 }

-- Counted for each kind and code, so that a flood of one failure does not crowd out a rare one.
local FAILURES_PER_KIND = 50
-- Of a longer text, the start and the end are kept. The margin is cut after masking, so that a key which
-- the first cut halved goes with it.
local END_BYTES, MARGIN_BYTES = 3500, 512

---@alias Excerpt string|{ [1]: string, [2]: string, bytes: integer }

---A line of exchanges.jsonl.
---@class KeptExchange
---@field index integer
---@field turn integer
---@field ok boolean
---@field error? Problem
---@field cancelled boolean
---@field status? integer
---@field tags table<string, string>
---@field took_ms? number from its first byte to its end
---@field ttft_ms? number
---@field request string the body
---@field text string
---@field reasoning string
---@field tool_calls { name: string, arguments: string }[]
---@field source? string the subfolder that it was read from

-- stylua: ignore
local shape = json.shape({
  "index", "turn", "ok", "cancelled", "error", "status", "tags", "took_ms", "ttft_ms", "input_tokens", "output_tokens",
  "finish_reason", "request", "text", "reasoning", "tool_calls",
})

---@class Keeper
---@field private path string
---@field private all boolean
---@field private failures table<string, integer> kept so far, by kind and code
---@field private slowest table[] a heap, by how long they took
---@field private text string.buffer
---@field private writer? Writer
---@field private why? string a write has failed
local Keeper = {}
Keeper.__index = Keeper

---Cheap enough for every request, which must hold its excerpt until it ends.
---@param whole string
---@return Excerpt
function Keeper:excerpt(whole)
  local kept = END_BYTES + MARGIN_BYTES
  if self.all or #whole <= 2 * kept then return whole end
  return { whole:sub(1, kept), whole:sub(-kept), bytes = #whole }
end

---@param excerpt Excerpt
---@return string
local function masked(excerpt)
  if type(excerpt) == "string" then return secrets.redact(excerpt) end
  local head = secrets.redact(excerpt[1]):sub(1, -MARGIN_BYTES - 1):gsub("[\192-\255][\128-\191]*$", "")
  local tail = secrets.redact(excerpt[2]):sub(MARGIN_BYTES + 1):gsub("^[\128-\191]+", "")
  return ("%s\n[... %d bytes left out ...]\n%s"):format(head, excerpt.bytes - #head - #tail, tail)
end

---@private
---@param kept table
function Keeper:write(kept)
  -- Only the newest short-lived secrets are remembered, and this request's may be older by now.
  secrets.add_headers(kept.headers, true)
  kept.request, kept.text, kept.reasoning = masked(kept.request), masked(kept.text), masked(kept.reasoning)
  for _, call in ipairs(kept.tool_calls) do
    call.name, call.arguments = secrets.redact(call.name), masked(call.arguments)
  end
  kept.headers, kept.at = nil, nil
  if not (self.writer or self.why) then
    self.writer, self.why = writers.open(self.path, true)
  end
  if self.why then return end
  self.why = self.writer:append(self.text:put(json.encode(shape(kept)), "\n"))
end

---@private
---@param record Record
---@param took_ms number
---@return "now"|"later"|nil when it is written, if it is to be kept
function Keeper:choose(record, took_ms)
  if self.all then return "now" end
  if record.error then
    local kind = ("%s %s %s"):format(record.error.kind, record.error.code, record.status)
    self.failures[kind] = (self.failures[kind] or 0) + 1
    if self.failures[kind] <= FAILURES_PER_KIND then return "now" end
  end
  if not self.slowest[M.SLOWEST] or took_ms > self.slowest[1].at then return "later" end
end

---@param record Record
---@param reply benchlua.Reply
---@param request benchlua.Request
---@param sent Excerpt of its body
function Keeper:add(record, reply, request, sent)
  if record.phase ~= "measure" or record.unsent then return end
  local took_ms = record.e2el_ms and record.ok and record.e2el_ms
    or math.floor((record.end_s - (record.sent_s or record.due_s)) * 1e6) / 1e3
  local when = self:choose(record, took_ms)
  if not when then return end
  local calls = json.array()
  for i, call in ipairs(reply.tool_calls) do
    calls[i] = { name = call.name, arguments = self:excerpt(call.arguments) }
  end
  -- stylua: ignore
  local kept = {
    index = record.index, turn = record.turn, ok = record.ok, cancelled = record.cancelled, error = record.error,
    status = record.status, tags = record.tags, took_ms = took_ms, ttft_ms = record.ttft_ms,
    input_tokens = record.input_tokens, output_tokens = record.output_tokens, finish_reason = record.finish_reason,
    request = sent, text = self:excerpt(reply.text), reasoning = self:excerpt(reply.reasoning), tool_calls = calls,
    headers = request.headers, at = took_ms,
  }
  if when == "now" then return self:write(kept) end
  heap.push(self.slowest, kept)
  if self.slowest[M.SLOWEST + 1] then heap.pop(self.slowest) end
end

---@return benchlua.Error? failure
function Keeper:close()
  while self.slowest[1] do
    self:write(heap.pop(self.slowest))
  end
  local why = self.writer and self.writer:close()
  self.writer, why = nil, self.why or why
  return why and errors.new(errors.EXIT.write, ("cannot write %s: %s"):format(self.path, why))
end

---@param dir string
---@param all boolean every exchange, whole; otherwise the failed and the slowest, cut to size
---@return Keeper
function M.keeper(dir, all)
  local fields =
    { path = paths.join(dir, M.FILE), all = all, failures = {}, slowest = {}, text = buffer.new() }
  return setmetatable(fields, Keeper)
end

---@type LineParser
local function parse(line)
  local value = json.decode(line)
  return type(value) == "table"
      and type(value.index) == "number"
      and type(value.took_ms) == "number"
      and type(value.request) == "string"
      and type(value.text) == "string"
      and value
    or nil
end

---Reads those of a run, or of the shards and runs in its subfolders.
---@param dir string
---@param on_exchange fun(exchange: KeptExchange)
---@param source? string
---@return boolean found a file of them
function M.each(dir, on_exchange, source)
  local reader = require("benchlua.results.lines").open(paths.join(dir, M.FILE), parse)
  local found = not reader.missing
  for exchange in reader.next, reader do
    exchange.source = source
    on_exchange(exchange)
  end
  reader:close()
  if reader.damaged > 0 then log.warn("%s has %d damaged lines", reader.path, reader.damaged) end
  for _, name in ipairs(fs.list(dir) or {}) do
    local inner = paths.join(dir, name)
    if fs.stat(paths.join(inner, "run.json")) then
      found = M.each(inner, on_exchange, source and paths.join(source, name) or name) or found
    end
  end
  return found
end

return M
