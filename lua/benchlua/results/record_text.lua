-- Writes a line of requests.jsonl. It runs for every request, so it does not go through the general writer.
local json = require("benchlua.util.json")
local json_text = require("benchlua.native.json_text")

local put_number, put_string = json_text.put_number, json_text.put_string

---Most records share one table of tags.
---@type table<table, string>
local tags_text = setmetatable({}, { __mode = "k" })

---@param out string.buffer
---@param lead string
---@param number? number
local function put_or_null(out, lead, number)
  out:put(lead)
  if number then
    put_number(out, number)
  else
    out:put("null")
  end
end

---@param out string.buffer
---@param lead string
---@param number? number
local function put_if_any(out, lead, number)
  if number then put_number(out:put(lead), number) end
end

---@param out string.buffer
---@param gaps? number[]
local function put_gaps(out, gaps)
  out:put(',"itl_ms":[')
  if gaps and gaps[1] then
    put_number(out, gaps[1])
    for i = 2, #gaps do
      put_number(out:put(","), gaps[i])
    end
  end
  out:put("]")
end

---@param out string.buffer
---@param record table
local function put_details(out, record)
  out:put(',"pacing":"', record.pacing, '"')
  put_if_any(out, ',"lag_ms":', record.lag_ms)
  put_if_any(out, ',"connect_ms":', record.connect_ms)
  put_if_any(out, ',"ttfa_ms":', record.ttfa_ms)
  put_if_any(out, ',"stamp_error_ms":', record.stamp_error_ms)
  put_if_any(out, ',"harmed_frames":', record.harmed_frames)
  put_if_any(out, ',"asked_input_tokens":', record.asked_input_tokens)
  put_if_any(out, ',"asked_output_tokens":', record.asked_output_tokens)
  put_if_any(out, ',"reasoning_tokens":', record.reasoning_tokens)
  put_if_any(out, ',"resends":', record.resends)
  put_if_any(out, ',"http_version":', record.http_version)
  if record.token_source then out:put(',"token_source":"', record.token_source, '"') end
  if record.finish_reason then put_string(out:put(',"finish_reason":'), record.finish_reason) end
  if record.forced_length then out:put(',"forced_length":true') end
  if record.first_harmed then out:put(',"first_harmed":true') end
  if record.unsent then out:put(',"unsent":true') end
end

---@param out string.buffer
---@param record table
return function(out, record)
  put_or_null(out, '{"index":', record.index)
  out:put(',"phase":"', record.phase, '"')
  put_or_null(out, ',"session":', record.session)
  put_or_null(out, ',"turn":', record.turn)
  out:put(record.ok and ',"ok":true' or ',"ok":false')
  out:put(record.cancelled and ',"cancelled":true' or ',"cancelled":false')
  put_or_null(out, ',"status":', record.status)
  out:put(',"error":', record.error and json.encode(record.error) or "null")
  put_or_null(out, ',"due_s":', record.due_s)
  put_or_null(out, ',"sent_s":', record.sent_s)
  put_or_null(out, ',"end_s":', record.end_s)
  put_or_null(out, ',"ttft_ms":', record.ttft_ms)
  put_or_null(out, ',"e2el_ms":', record.e2el_ms)
  put_or_null(out, ',"input_tokens":', record.input_tokens)
  put_or_null(out, ',"output_tokens":', record.output_tokens)
  put_or_null(out, ',"cached_tokens":', record.cached_tokens)
  local tags = tags_text[record.tags]
  if not tags then
    tags = json.encode(record.tags)
    tags_text[record.tags] = tags
  end
  out:put(',"tags":', tags)
  put_details(out, record)
  put_gaps(out, record.itl_ms)
  out:put("}\n")
end
