-- The wire thread: jobs in, stamped events out. Times are seconds from the wire's origin.
local ffi = require("ffi")
local garbage = require("benchlua.native.garbage")
local libcurl = require("benchlua.native.libcurl")
local system = require("benchlua.native.system")
local C =
  require("benchlua.native.ffi").declare("frame/framer", "wire/route", "wire/wire", "wire/link/address")

local EVENT, END = ffi.typeof("const BlEvent *"), ffi.typeof("const BlEnd *")
---@type fun(kind: ffi.ctype*, pointer: any): any a struct, whose fields only its C header declares
local cast = ffi.cast
local END_SIZE = ffi.sizeof("BlEnd")
local FRAMINGS = {
  sse = C.FRAMING_SSE,
  ndjson = C.FRAMING_NDJSON,
  body = C.FRAMING_BODY,
  raw = C.FRAMING_RAW,
  eventstream = C.FRAMING_EVENTSTREAM,
}
local JOB_KINDS = {
  ticket = C.BL_JOB_TICKET,
  release = C.BL_JOB_RELEASE,
  block = C.BL_JOB_BLOCK,
  close = C.BL_JOB_CLOSE,
  abort = C.BL_JOB_ABORT,
  send = C.BL_JOB_SEND,
  end_turn = C.BL_JOB_END_TURN,
  disconnect = C.BL_JOB_DISCONNECT,
}

local LARGE_BYTES, collect_for = garbage.LARGE_BYTES, garbage.collect_for
local ROUNDS_TO_COMPILE = 600

---How a request ended. It is valid only during the call that hands it over.
---@class Ending
---@field outcome string "done", or the kind of failure; src/wire/cause.h lists them
---@field code? string which failure of that kind
---@field status integer 0 without a response
---@field sent boolean
---@field connected boolean it opened a connection
---@field resends integer
---@field http_version integer
---@field ready_s number it was due and had a slot
---@field sent_s number
---@field end_s number
---@field lag_s number
---@field connect_s number
---@field send_error_s number
---@field upload_s? number from its first byte to its last; nil if the reply came first
---@field package event any
local Ending = {}
Ending.__index = Ending

---@return string lines the response's headers, each after a line break
function Ending:head()
  local bytes = self.event.bytes
  return ffi.string(bytes + END_SIZE, cast(END, bytes).head_size)
end

---@return string bytes the start of an error's body, else the last bytes
function Ending:body()
  local sizes = cast(END, self.event.bytes)
  return ffi.string(self.event.bytes + END_SIZE + sizes.head_size, sizes.body_size)
end

---@return string
function Ending:message()
  local sizes = cast(END, self.event.bytes)
  return ffi.string(self.event.bytes + END_SIZE + sizes.head_size + sizes.body_size, sizes.message_size)
end

---Whoever waits for a job's events.
---@class Waiter
---@field decode_in_place? fun(self: any, bytes: ffi.cdata*, size: integer): table? spares a frame from becoming a string
---@field on_frame? fun(self: any, frame: string|table, name: string?, time_s: number, kind: integer, error_s: number)
---@field on_slot? fun(self: any, time_s: number) ends a ticket's wait
---@field on_sent? fun(self: any, time_s: number, lag_s: number, mark: integer) a WebSocket message has left
---@field on_end fun(self: any, ending: Ending)

---@class WireHead
---@field method string
---@field url string
---@field path string with the query, percent-encoded
---@field headers string from `headers.format`

---A request, ready to be written.
---@class WireRequest
---@field route integer
---@field head WireHead
---@field body string
---@field framing string
---@field limits { timeout: number, idle_timeout: number?, max_frame_bytes: number, max_reply_bytes: number }
---@field cancel? { after: number?, frames: integer? }
---@field any_status? boolean
---@field shortens_vectors? boolean
---@field channel? { number: integer? } of a WebSocket; it gets a number with its first request

---@class Wire
---@field gated integer jobs of the load whose last event has not come
---@field private ungated table<integer, boolean> the ids of the others
---@field private stopped boolean
---@field private handle ffi.cdata*
---@field private job any
---@field private texts any
---@field private count any
---@field private ending Ending
---@field private waiters (Waiter|false)[] by job id
---@field private free_id integer
---@field private next_free_id table<integer, integer> for each id that has been given back
---@field private channels integer how many numbers have been given out
---@field private free_channels integer[]
local Wire = {}
Wire.__index = Wire

---@private
---@param waiter Waiter
---@param gate integer
---@return integer id
function Wire:enlist(waiter, gate)
  local id = self.free_id
  self.free_id = self.next_free_id[id] or id + 1
  self.waiters[id], self.ungated[id] = waiter, gate == C.BL_NO_GATE
  if gate ~= C.BL_NO_GATE then self.gated = self.gated + 1 end
  return id
end

---@private
---@param id integer
---@return Waiter
function Wire:dismiss(id)
  local waiter = self.waiters[id] --[[@as Waiter]]
  self.waiters[id] = false
  if not self.ungated[id] then self.gated = self.gated - 1 end
  self.next_free_id[id], self.free_id = self.free_id, id
  return waiter
end

---@private
---@param channel { number: integer? }
---@return integer
function Wire:number(channel)
  channel.number = channel.number or table.remove(self.free_channels)
  if not channel.number then
    channel.number, self.channels = self.channels + 1, self.channels + 1
  end
  return channel.number
end

---Nothing reaches the wire before `flush`, but a large body, which must not wait until many more are made.
---@param waiter Waiter
---@param request WireRequest
---@param due_s number
---@param gate integer
---@param limit integer how many slots the gate has; 0 to go without one
---@param stage integer
---@param urgent boolean somebody is waiting to act on its end
function Wire:request(waiter, request, due_s, gate, limit, stage, urgent)
  local job, limits, cancel = self.job, request.limits, request.cancel
  job.kind, job.id, job.gate, job.limit, job.stage =
    C.BL_JOB_REQUEST, self:enlist(waiter, gate), gate, limit, stage
  job.route, job.framing, job.due_s = request.route, FRAMINGS[request.framing], due_s
  job.urgent, job.any_status = urgent, request.any_status or false
  job.shortens_vectors = request.shortens_vectors or false
  job.timeout_s, job.idle_timeout_s = limits.timeout, limits.idle_timeout or -1
  job.max_frame_bytes, job.max_reply_bytes = limits.max_frame_bytes, limits.max_reply_bytes
  job.cancel_after_s, job.cancel_frames = cancel and cancel.after or -1, cancel and cancel.frames or 0
  job.channel = request.channel and self:number(request.channel) or 0
  local texts, head = self.texts, request.head
  texts.method, texts.url, texts.path, texts.headers = head.method, head.url, head.path, head.headers
  texts.body, texts.body_size = request.body, #request.body
  C.bl_wire_submit(self.handle, job, texts)
  if #request.body > LARGE_BYTES and not self.stopped then self:flush() end
  collect_for(#request.body)
end

---A job that acts on a gate's slots.
---@param kind "ticket"|"release"|"block"|"close"|"abort"
---@param gate integer
---@param due_s number
---@param stage? integer for a ticket or a close
---@param limit? integer for a ticket
---@param waiter? Waiter for a ticket
function Wire:command(kind, gate, due_s, stage, limit, waiter)
  local job = self.job
  job.kind, job.gate, job.due_s, job.urgent = JOB_KINDS[kind], gate, due_s, false
  job.id, job.stage, job.limit = waiter and self:enlist(waiter, gate) or 0, stage or 0, limit or 0
  C.bl_wire_submit(self.handle, job, nil)
end

---Acts on a WebSocket channel, as of `time_s`.
---@param kind "send"|"end_turn"|"disconnect"
---@param route integer
---@param channel integer
---@param time_s number
---@param messages? string to send, from native.messages
function Wire:follow_up(kind, route, channel, time_s, messages)
  local job, texts = self.job, self.texts
  job.kind, job.gate, job.route, job.channel, job.due_s =
    JOB_KINDS[kind], C.BL_NO_GATE, route, channel, time_s
  texts.method, texts.url, texts.path, texts.headers = "", "", "", ""
  texts.body, texts.body_size = messages, messages and #messages or 0
  C.bl_wire_submit(self.handle, job, messages and texts)
  if kind == "disconnect" then table.insert(self.free_channels, channel) end
end

function Wire:flush()
  C.bl_wire_flush(self.handle)
end

---@param timeout_s number
function Wire:wait(timeout_s)
  C.bl_wire_wait(self.handle, timeout_s)
end

---@private
---@param event any
---@param offset_s number
function Wire:finish(event, offset_s)
  local ending, given = self.ending, cast(END, event.bytes)
  ending.event, ending.outcome, ending.status = event, ffi.string(given.kind), given.status
  ending.code = given.code ~= nil and ffi.string(given.code) or nil
  ending.upload_s = given.upload_s >= 0 and given.upload_s or nil
  ending.sent, ending.connected = given.sent, given.connected
  ending.resends, ending.http_version = given.resends, given.http_version
  ending.ready_s, ending.sent_s = given.ready_s + offset_s, given.sent_s + offset_s
  ending.end_s, ending.lag_s = event.time_s + offset_s, given.lag_s
  ending.connect_s, ending.send_error_s = given.connect_s, given.send_error_s
  self:dismiss(event.id):on_end(ending)
end

---@private
---@param event any of any kind; one that ends its job is passed over
---@param offset_s number
---@return integer large_bytes of a frame that is garbage now
function Wire:hand_over_progress(event, offset_s)
  local waiter, time_s = self.waiters[event.id], event.time_s + offset_s ---@cast waiter Waiter
  if event.kind == C.BL_EVENT_FRAME then
    local name = event.name_size > 0 and ffi.string(event.bytes, event.name_size) or nil
    local bytes, size, kind = event.bytes + event.name_size, event.data_size, event.frame_kind
    local frame = kind == C.FRAME_DATA and waiter.decode_in_place and waiter:decode_in_place(bytes, size)
    waiter:on_frame(frame or ffi.string(bytes, size), name, time_s, kind, event.error_s)
    return size > LARGE_BYTES and size or 0
  elseif event.kind == C.BL_EVENT_SENT then
    waiter:on_sent(time_s, event.error_s, event.frame_kind)
  end
  return 0
end

---@private
---@param event any of any kind; only one that ends its job is handed over
---@param offset_s number
function Wire:hand_over_end(event, offset_s)
  if event.kind == C.BL_EVENT_END then
    self:finish(event, offset_s)
  elseif event.kind == C.BL_EVENT_SLOT then
    self:dismiss(event.id):on_slot(event.time_s + offset_s)
  end
end

---All frames come before all ends, since the code for either then stays in the cache.
---@package
---@param count integer
---@param batch? any nil to go through the motions
function Wire:hand_over_all(count, batch)
  local large_bytes, offset_s, order = 0, C.bl_wire_event_offset(self.handle), C.bl_wire_order(self.handle)
  for i = 0, count - 1 do
    if batch then
      large_bytes = large_bytes + self:hand_over_progress(cast(EVENT, batch + order[i]), offset_s)
    end
  end
  for i = 0, count - 1 do
    if batch then self:hand_over_end(cast(EVENT, batch + order[i]), offset_s) end
  end
  collect_for(large_bytes)
end

---Hands one batch of events to their waiters, which must not raise.
---@return boolean there_was_one
function Wire:dispatch()
  local batch = C.bl_wire_events(self.handle, self.count)
  if batch == nil then return false end
  self:hand_over_all(self.count[0], batch)
  return true
end

---@param connection benchlua.Connection
---@return integer? route nil if there are too many
function Wire:route(connection)
  if connection.libcurl then libcurl.load() end
  local route = C.bl_wire_route(self.handle, ffi.new("BlRoute", connection))
  return route >= 0 and route or nil
end

---@return number
function Wire:now()
  return self.stopped and 0 or C.bl_wire_now(self.handle)
end

---While it is stopped, the time is 0.
---@param stopped boolean
function Wire:stop_clock(stopped)
  self.stopped = stopped
end

---Makes time 0 fall `delay_s` from now, also for jobs that are not flushed yet.
---@param delay_s number
---@return number shift what to add to earlier times
function Wire:restart_clock(delay_s)
  local before_s = C.bl_wire_event_offset(self.handle)
  C.bl_wire_restart_clock(self.handle, delay_s)
  return C.bl_wire_event_offset(self.handle) - before_s
end

---@param gate integer
---@return integer count of the jobs with a limit that have left its queue
function Wire:taken(gate)
  return C.bl_wire_taken(self.handle, gate)
end

---@param gate integer
---@return number bytes of its large bodies that wait, or may yet be resent
function Wire:body_bytes(gate)
  return C.bl_wire_body_bytes(self.handle, gate)
end

---@param reset_gaps boolean also read the loop's pauses, and count them anew
---@return { longest_gap_s: number, stalled_s: number, cpu_s: number, started: integer, in_flight: integer, waiting: integer, held_s: number, paused_s: number }
function Wire:state(reset_gaps)
  local state = ffi.new("BlWireState")
  C.bl_wire_state(self.handle, state, reset_gaps)
  return state --[[@as any]]
end

function Wire:close()
  C.bl_wire_close(self.handle)
end

local M = {
  NO_GATE = C.BL_NO_GATE,
  FRAMINGS = FRAMINGS,
  FRAME = {
    data = C.FRAME_DATA,
    binary = C.FRAME_BINARY,
    stray = C.FRAME_STRAY,
    error = C.FRAME_ERROR,
    damaged = C.FRAME_DAMAGED,
    unfinished = C.FRAME_UNFINISHED,
  },
  TRANSFERS_PER_LANE = C.BL_TRANSFERS_PER_LANE,
}

---@param gates integer
---@param max_in_flight integer
---@param inline? boolean it has no thread, and works only during `wait`
---@return Wire?
---@return string? why
function M.open(gates, max_in_flight, inline)
  local handle = C.bl_wire_open(gates, max_in_flight, inline or false)
  if handle == nil then return nil, system.error_text() end
  local wire = setmetatable({
    handle = handle,
    job = ffi.new("BlJob"),
    texts = ffi.new("BlRequest"),
    count = ffi.new("int[1]"),
    ending = setmetatable({}, Ending),
    waiters = {},
    free_id = 1,
    next_free_id = {},
    channels = 0,
    free_channels = {},
    ungated = {},
    gated = 0,
    stopped = false,
  }, Wire)
  -- Were a function that the loop calls compiled before the loop, the JIT would spend 15 ms on unrolling it.
  if not inline then wire:hand_over_all(ROUNDS_TO_COMPILE) end
  return wire
end

---@param host string
---@return string[]? addresses in numbers
---@return string? why
function M.resolve(host)
  ---@type any, string[]
  local found, addresses = ffi.new("BlAddresses"), {}
  local why = C.bl_resolve(host, found)
  if why ~= nil then return nil, ffi.string(why) end
  for i = 1, found.count do
    addresses[i] = ffi.string(found.texts[i - 1])
  end
  return addresses
end

return M
