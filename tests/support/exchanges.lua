-- Measures a reply on a fake clock, through the code that measures a real one.
local backends = require("benchlua.api.backend")
local estimate = require("benchlua.text.estimate")
local json = require("benchlua.util.json")
local measure = require("benchlua.client.measure")
local pace = require("benchlua.record.pace")

local M = {}

local found = {}

local function target_of(options)
  local tokenizer, name = estimate.new(), options.backend or "openai-chat"
  tokenizer.exact = options.exact or false
  found[name] = found[name] or backends.find(name)
  local source = { tokenizer = tokenizer }
  return {
    backend = found[name],
    source = source,
    text_source = function()
      return source
    end,
  }
end

local function nothing()
  return ""
end

--- Each frame is { ms after the send, event or text, error_ms = }. The record gains `tpot_ms` and `marks`.
--- Options: backend, request, framing, outcome, and exact (whether the tokenizer is the model's).
function M.play(frames, options)
  options = options or {}
  local request = options.request or {}
  request.input_tokens = request.input_tokens or 16
  local exchange = {
    target = target_of(options),
    request = request,
    framing = options.framing,
    owner = {},
    client = { frames = 0 },
    error_s = 0,
    harmed = 0,
  }
  for _, frame in ipairs(frames) do
    local text = type(frame[2]) == "string" and frame[2] or json.encode(frame[2])
    measure.frame(exchange, text, nil, 1 + frame[1] / 1e3, 0, (frame.error_ms or 0) / 1e3)
  end
  -- stylua: ignore
  local record, reply = measure.record(exchange, {
    outcome = options.outcome or "done", status = 200, sent = true, ready_s = 1, sent_s = 1,
    end_s = 1 + frames[#frames][1] / 1e3, lag_s = 0, send_error_s = 0, resends = 0, http_version = 1,
    body = nothing, head = nothing, message = nothing,
  })
  record.tpot_ms, record.marks = pace.judge(record)
  return record, reply
end

return M
