-- vLLM's datasets of prompts in a local file.
local common = require("benchlua.vllm.datasets.common")
local hash = require("benchlua.native.hash")
local media = require("benchlua.vllm.datasets.media")
local open_rows = require("benchlua.api.rows")
local paths = require("benchlua.util.paths")
local sample = require("benchlua.vllm.datasets.sample")
local tables = require("benchlua.util.tables")

local M = {}

---Decides from a row's text, since decoding all of a 700 MB file would take many seconds. Inside a JSON
---string every quote is escaped, so only keys can match.
---@param rows bl.Rows
---@param i integer
---@return string?
local function lacks_two_turns(rows, i)
  local raw = rows:raw(i) --[[@as string]]
  local _, at = raw:find('"conversations"', 1, true)
  for _ = 1, 2 do
    _, at = raw:find('"value"', at or #raw, true)
  end
  return not at and "fewer than two turns in `conversations`" or nil
end

---@param row table
---@param from VllmRowReader
---@return table item whose reply is as long as the conversation's second turn
function M.first_turn(row, from)
  local reply = from:text(row, "conversations", 2, "value")
  return from:item(
    from:text(row, "conversations", 1, "value"),
    from.options.output_tokens or from:length(reply)
  )
end

M.sharegpt = sample.define({
  name = "sharegpt",
  fields = { media = "boolean" },
  skip = lacks_two_turns,
  convert = function(row, from)
    local item, why = from:filtered(M.first_turn(row, from))
    local kind = (row.image or "") ~= "" and "image" or (row.video or "") ~= "" and "video"
    if not (item and kind and from.options.media) then return item, why end
    local part = media.part(kind, from:text(row, kind))
    return { messages = common.with_media(item.prompt, { part }), max_tokens = item.max_tokens }
  end,
})

---@param row table
---@param from VllmRowReader
---@return integer
local function output_tokens_of(row, from)
  local tokens = from.options.output_tokens or tonumber(row.output_tokens) or 0
  if not (tokens >= 1 and tokens < 2 ^ 31) then
    from:refuse("`output_tokens` must be a number from 1, unless --custom-output-len sets the length")
  end
  return math.floor(tokens)
end

M.custom = sample.define({
  name = "custom",
  fields = common.TEMPLATE_FIELDS,
  convert = function(row, from)
    return from:templated(from:text(row, "prompt"), output_tokens_of(row, from))
  end,
})

---@param part any one of a row's `content`
---@param from VllmRowReader
---@return table
local function content_part(part, from)
  local kind = type(part) == "table" and part.type or ""
  if kind == "text" then
    return { type = "text", text = from:text(part, "text") }
  elseif kind ~= "image" and kind ~= "image_url" then
    from:refuse('each part of `content` needs a `type` of "text", "image" or "image_url"')
  end
  local details = type(part[kind]) == "table" and part[kind]
  local made =
    media.part("image", details and from:text(details, "url") or from:text(part, kind), from.options.inline)
  made.image_url = tables.union(details or {}, made.image_url)
  return made
end

M.custom_image = sample.define({
  name = "custom_image",
  fields = { inline = "boolean" },
  convert = function(row, from)
    local listed = row.content or row.image_files
    if type(listed) ~= "table" or #listed == 0 then
      from:refuse("a row needs `prompt` and a list of `image_files`, or a list of `content` parts")
    end
    local parts = row.content and {} or { { type = "text", text = from:text(row, "prompt") } }
    for _, entry in ipairs(listed) do
      parts[#parts + 1] = content_part(row.content and entry or { type = "image", image = entry }, from)
    end
    return { messages = { { role = "user", content = parts } }, max_tokens = output_tokens_of(row, from) }
  end,
})

M.custom_audio = sample.define({
  name = "custom_audio",
  fields = { chat = "boolean" },
  convert = function(row, from)
    local file = media.recording(from:text(row, "audio"))
    local item = { max_tokens = output_tokens_of(row, from) }
    if from.options.chat then
      local part =
        { type = "input_audio", input_audio = { data = hash.base64(file.data), format = file.format } }
      item.messages = common.with_media(row.prompt and from:text(row, "prompt") or "", { part })
    else
      item.audio, item.audio_seconds = file, file.seconds
    end
    return item
  end,
})

---@param rows bl.Rows
---@param i integer
---@param options table
---@return string?
local function in_other_category(rows, i, options)
  local row = options.category and rows:get(i)
  if type(row) == "table" and row.category ~= options.category then
    return ("the category %s"):format(tostring(row.category))
  end
end

M.spec_bench = sample.define({
  name = "spec_bench",
  fields = tables.union(common.TEMPLATE_FIELDS, { category = "string" }),
  skip = in_other_category,
  convert = function(row, from)
    return from:templated(from:text(row, "turns", 1), 256)
  end,
})

M.speed_bench = sample.define({
  name = "speed_bench",
  fields = tables.union(common.TEMPLATE_FIELDS, {
    category = "string",
    subset = { type = "string", default = "qualitative" },
  }),
  open = function(options)
    return open_rows(paths.join(options.path, options.subset .. ".jsonl"))
  end,
  skip = in_other_category,
  convert = function(row, from)
    return from:templated(from:text(row, "messages", 1, "content"), 4096)
  end,
})

return M
