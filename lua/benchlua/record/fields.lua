-- The fields of a request's record, which is a line of requests.jsonl. The writer, the reader's checks,
-- the CSV's columns and docs/schema/request.schema.json all follow from this one list.
--
-- To add a field, add a line here and run `REWRITE_SCHEMA=1 scripts/test lua tests/lua/record_spec.lua`.
local M = {}

---The version of the run folder that this program writes, and the newest that it reads.
M.FORMAT = 1

---@class RecordField
---@field name string
---@field schema table its JSON Schema
---@field always? boolean it is in every line, as null if it has no value
---@field nullable? boolean

---In the order of their declaration.
---@type RecordField[]
M.LIST = {}

-- These functions declare a field, and tell the type checker what it holds in a record.

---@param type string
---@param description string
---@param schema? table
---@return any
local function field(type, description, schema)
  schema = schema or {}
  schema.type, schema.description = type, description
  table.insert(M.LIST, { schema = schema })
  return M.LIST[#M.LIST]
end

---@param description string
---@return number
local function number(description)
  return field("number", description)
end

---@param description string
---@return integer
local function count(description)
  return field("integer", description, { minimum = 0 })
end

---@param description string
---@return boolean
local function flag(description)
  return field("boolean", description)
end

---@param description string
---@param values? string[]
---@return string
local function text(description, values)
  return field("string", description, { enum = values })
end

---@generic T
---@param declared T
---@return T
local function always(declared)
  M.LIST[#M.LIST].always = true
  return declared
end

---@generic T
---@param declared T
---@return T?
local function or_null(declared)
  M.LIST[#M.LIST].nullable = true
  return always(declared)
end

---@generic T
---@param declared T
---@return T?
local function optional(declared)
  return declared
end

local ERROR = {
  required = { "kind", "message" },
  properties = {
    kind = {
      type = "string",
      enum = { "connect", "tls", "timeout", "http", "server", "truncated", "malformed", "check", "client" },
    },
    code = { type = "string", description = "The cause within its kind, such as empty or filtered." },
    message = { type = "string" },
    tail = { type = "string", description = "The last bytes of the reply." },
  },
}

-- stylua: ignore
---@class Record
local RECORD = {
  index = always(count("The number of its arrival, from 1.")),
  phase = always(text("Only `measure` enters the summary's figures.", { "probe", "warmup", "measure" })),
  session = or_null(count("The index of the arrival that began its session.")),
  turn = or_null(count("Its place in its session, from 1.")),
  node = optional(text("Its call in the graph of a recorded session.")),
  ---@type string[]?
  parents = optional(field("array", "The calls of that graph that it waited for.", { items = { type = "string" } })),
  ok = always(flag("The user got what was asked for.")),
  cancelled = always(flag("The client hung up.")),
  unsent = optional(flag("It was due, and never left.")),
  status = or_null(count("The HTTP status, if one came.")),
  ---@type { kind: string, code: string?, message: string, tail: string? }?
  error = or_null(field("object", "Why it failed.", ERROR)),
  due_s = always(number("When it was due, from the start of the load.")),
  sent_s = or_null(number("When its first byte was written.")),
  end_s = always(number("When its transfer ended.")),
  ttft_ms = or_null(number("From sent_s to the first content; null for a reply that is not streamed.")),
  e2el_ms = or_null(number("From sent_s until the server stopped generating.")),
  input_tokens = or_null(count("Tokens in the prompt.")),
  output_tokens = or_null(count("Tokens in the reply, of all choices and with reasoning.")),
  cached_tokens = or_null(count("Input tokens that the server took from its cache.")),
  ---@type table<string, string>
  tags = always(field("object", "What figures are broken down by.", { additionalProperties = { type = "string" } })),
  finish_reason = optional(text("How the server said that the reply ended.")),
  pacing = optional(text("What made it due: the schedule, a free slot, a burst, or a session's turn.")),
  lag_ms = optional(number("The client's own delay in sending.")),
  connect_ms = optional(number("The time to open a new connection, TLS included.")),
  upload_ms = optional(number("From the request's first byte to its last.")),
  ttfa_ms = optional(number("From sent_s to the first content that is not reasoning.")),
  underrun_ms = optional(number("The longest pause that a listener would hear in its sound.")),
  underrun_total_ms = optional(number("All such pauses together.")),
  response_latency_ms = optional(number("From the end of the user's speech or text to the reply's first sound or text.")),
  transcript_lag_ms = optional(number("From the end of the user's speech to the last text of its transcript.")),
  interrupt_latency_ms = optional(number("From the user's interruption until the server ended its reply.")),
  untimed_sound = optional(text("Why its sound has no first sample, length or underruns.")),
  stamp_error_ms = optional(number("A bound on the error of its times.")),
  harmed_frames = optional(count("Frames whose time is uncertain by more than 10 ms.")),
  first_harmed = optional(flag("The send or the first frame is uncertain by more than 10 ms.")),
  asked_input_tokens = optional(count("The length that the prompt was made to have.")),
  least_input_tokens = optional(count("The fewest tokens that its prompt can have, if the server counted fewer.")),
  asked_output_tokens = optional(count("The request's max_tokens.")),
  forced_length = optional(flag("The request set ignore_eos.")),
  reasoning_tokens = optional(count("Output tokens that were reasoning.")),
  token_source = optional(text("Who counted the tokens.", { "server", "tokenizer", "estimate" })),
  shared_tokens = optional(count("Input tokens that were meant to be cached.")),
  reusable_tokens = optional(count("Cached input tokens that may be keyed text or history, and so are no accident.")),
  paced_tokens = optional(number("Tokens that one sequence made within paced_ms; tpot is their quotient.")),
  paced_ms = optional(number("The span in which paced_tokens were made, if that is not from ttft_ms to e2el_ms.")),
  early_tokens = optional(count("Output tokens made by the first frame with content, if more than one.")),
  late_tokens = optional(count("Output tokens made unseen after the last frame with content.")),
  unsound = optional(text("Why the evidence cannot settle its pace, such as hidden_tokens or buffering.")),
  ---@type { queue: number?, prefill: number?, decode: number? }?
  server_ms = optional(field("object", "The server's own times for its queue, prefill and decode.",
    { additionalProperties = { type = "number" } })),
  model = optional(text("The model that the reply named.")),
  asked_model = optional(text("The model that the request named in place of its target's.")),
  choices = optional(count("The number of choices, if there were several.")),
  silent = optional(flag("The server counted tokens, and no frame showed any.")),
  hung = optional(flag("The reply was finished, but its stream stayed open until a timeout.")),
  resends = optional(count("How often it was sent again, because a reused connection was dead.")),
  http_version = optional(count("The major version of HTTP, if above 1.")),
  ---@type table<string, number>?
  quantities = optional(field("object", "Amounts other than tokens, by the names that the backend declares.",
    { additionalProperties = { type = "number" } })),
  ---@type number[]?
  message_lag_ms = optional(field("array", "The client's own delay in sending each WebSocket message.",
    { items = { type = "number" } })),
  ---@type number[]?
  itl_ms = always(field("array", "The gaps between frames with content.", { items = { type = "number", minimum = 0 } })),
}

for name, declared in pairs(RECORD) do
  declared.name = name
end

---@return table schema the JSON Schema of a record
function M.schema()
  local required, properties = {}, {}
  for _, declared in ipairs(M.LIST) do
    local schema = {}
    for key, value in pairs(declared.schema) do
      schema[key] = value
    end
    schema.type = declared.nullable and { schema.type, "null" } or schema.type
    properties[declared.name], required[#required + 1] = schema, declared.always and declared.name or nil
  end
  return {
    ["$schema"] = "https://json-schema.org/draft/2020-12/schema",
    title = "A line of requests.jsonl: one request that has ended",
    type = "object",
    required = required,
    properties = properties,
  }
end

return M
