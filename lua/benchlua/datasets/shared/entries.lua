-- From an entry of a file to an item: its lengths, the limits on them, and its media.
local bl = require("benchlua")
local drops = require("benchlua.datasets.shared.drops")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local tables = require("benchlua.util.tables")

local M = {}

local DEFAULT_OUTPUT_TOKENS = 256

---@param entry Entry
---@return boolean
local function is_empty(entry)
  if entry.media or entry.token_ids then return false end
  -- These make an item whole without a prompt.
  if entry.request.audio or entry.request.input or entry.request.query then return false end
  for _, message in ipairs(entry.messages or {}) do
    if type(message.content) == "table" and message.content[1] then return false end
  end
  return not (entry.turns[1] or ""):find("%S")
end

--- The output length that the file or a fixed option gives a turn. Nil where it is drawn, or unknown.
---@param entry Entry
---@param turn integer
---@param options table
---@param tokenizer table
---@return integer?
local function known_output(entry, turn, options, tokenizer)
  local asked = options.output_tokens
  if asked == "reply" then return entry.replies[turn] and tokenizer:count(entry.replies[turn]) end
  if asked == nil then return entry.request.max_tokens or DEFAULT_OUTPUT_TOKENS end
  return type(asked) == "number" and asked or nil
end

--- The turn whose reply a single request asks for: the last one where a whole history is sent.
---@param entry Entry
---@param options table
---@return integer
local function asked_turn(entry, options)
  return entry.messages and not options.turns and #entry.turns or 1
end

---@param entry Entry
---@param last_turn integer
---@param tokenizer table
---@return integer
local function input_count(entry, last_turn, tokenizer)
  if entry.token_ids then return #entry.token_ids end
  local count = entry.system and tokenizer:count(entry.system) or 0
  for turn = 1, math.min(last_turn, #entry.turns) do
    count = count + tokenizer:count(entry.turns[turn])
    if turn < last_turn and entry.replies[turn] then count = count + tokenizer:count(entry.replies[turn]) end
  end
  return count
end

--- The output length of each turn, as far as there are lengths and the history stays within the limit.
---@param entry Entry
---@param options table
---@param tokenizer table
---@param draw? fun(): integer
---@return integer[]
local function turn_outputs(entry, options, tokenizer, draw)
  local outputs, limit = {}, options.max_total_tokens
  local total = limit and entry.system and tokenizer:count(entry.system) or 0
  for turn, prompt in ipairs(entry.turns) do
    local output = known_output(entry, turn, options, tokenizer)
    if not output and options.output_tokens ~= "reply" then output = draw and draw() or 1 end
    if not output or output == 0 or turn > (options.max_turns or turn) then break end
    total = limit and total + tokenizer:count(prompt) + output or 0
    if limit and total > limit and turn > 1 then break end
    outputs[turn] = output
  end
  return outputs
end

--- Why an entry is left out, worded to follow a count.
---@param entry Entry
---@param options table
---@param tokenizer table
---@return string?
function M.reason_to_drop(entry, options, tokenizer)
  local sent_whole = entry.messages and not options.turns
  if is_empty(entry) or (entry.starts_empty and not sent_whole) then return "with an empty prompt" end
  local turn = asked_turn(entry, options)
  local output = known_output(entry, turn, options, tokenizer)
  if output == 0 then return "with an output length of 0" end
  if options.output_tokens == "reply" then
    if not output then return "without a reply" end
    if output < options.min_output_tokens then
      return "under min_output_tokens = " .. options.min_output_tokens
    end
  end
  if options.min_input_tokens or options.max_input_tokens or options.max_total_tokens then
    local why = drops.outside_limits(input_count(entry, turn, tokenizer), output or 1, options)
    if why then return why end
  end
  if options.min_turns and #turn_outputs(entry, options, tokenizer) < options.min_turns then
    return "under min_turns = " .. options.min_turns
  end
end

--- Points an entry's media at files from `folder`, and says what is wrong with the first bad one.
---@param entry Entry
---@param folder string
---@return string? why
function M.locate_media(entry, folder)
  for _, media in ipairs(entry.media or {}) do
    if type(media.source) ~= "string" then return ("its %s must be the path of a file"):format(media.kind) end
    if media.kind == "audio" or not bl.media.is_url(media.source) then
      local path = media.source:gsub("^file://", "")
      media.source = path:sub(1, 1) == "/" and path or paths.join(folder, path)
      local known, why = bl.media.identify(media.source, media.kind)
      if not known then
        return ("its %s %s: %s (media = false ignores it)"):format(media.kind, media.source, why)
      end
    end
  end
end

---@param entry Entry
---@return integer? place of the first user message, in a row that is sent as messages
---@return table[]? parts of it, unless it is plain text
local function first_question(entry)
  for place, message in ipairs(entry.messages or {}) do
    if message.role == "user" then
      return place, type(message.content) == "table" and message.content or nil
    end
  end
end

---@param entry Entry
local function warn_of_later_media(entry)
  for place = (first_question(entry) or math.huge) + 1, #(entry.messages or {}) do
    local content = entry.messages[place].content
    for _, part in ipairs(type(content) == "table" and content or {}) do
      if type(part) == "table" and not part.text then
        log.warn_once(
          "later media",
          "with turns = true, only a chat's first turn keeps its images and other media"
        )
      end
    end
  end
end

---@param entry Entry
---@param item table
---@return string|table[]
local function first_content(entry, item)
  local prompt, _, own = entry.turns[1], first_question(entry)
  if not entry.media then return own or prompt end
  local parts = own and { unpack(own) }
    or { prompt and prompt ~= "" and { type = "text", text = prompt } or nil }
  for _, media in ipairs(entry.media) do
    parts[#parts + 1] = bl.media[media.kind](media.source)
    -- A transcription backend takes the file itself.
    if media.kind == "audio" then item.audio = item.audio or bl.media.file(media.source) end
  end
  return parts
end

---@param entry Entry
---@param item table
---@param options table
---@param ctx table
local function add_prompt(entry, item, options, ctx)
  local place, parts = first_question(entry)
  if entry.token_ids then
    item.token_ids, item.input_tokens = entry.token_ids, #entry.token_ids
  elseif entry.messages and not options.turns and (place or not entry.media) then
    item.messages = entry.messages
    if entry.media then item.messages[place].content = first_content(entry, item) end
  elseif entry.system or entry.media or parts then
    item.messages = { entry.system and { role = "system", content = entry.system } }
    table.insert(item.messages, { role = "user", content = first_content(entry, item) })
  elseif entry.turns[1] then
    item.prompt, item.messages = entry.turns[1], nil
    if ctx.tokenizer.exact and not item.tools and not item.input and not item.input_tokens then
      item.input_tokens = ctx.tokenizer:count(item.prompt) + ctx:overhead()
    end
  end
end

---@param entry Entry one that fits
---@param options table
---@param ctx table
---@param output_length? LengthDraw
---@return table
function M.item(entry, options, ctx, output_length)
  local item = entry.request
  local function draw()
    return assert(output_length)(ctx)
  end
  if
    entry.turns[1] and (options.turns or (options.turns == nil and entry.turns[2] and not entry.messages))
  then
    warn_of_later_media(entry)
    item.turn_max_tokens = turn_outputs(entry, options, ctx.tokenizer, draw)
    item.max_tokens, item.turns = item.turn_max_tokens[1], lists.first(entry.turns, #item.turn_max_tokens)
  else
    item.max_tokens = known_output(entry, asked_turn(entry, options), options, ctx.tokenizer) or draw()
  end
  add_prompt(entry, item, options, ctx)
  if options.ignore_eos ~= nil then item.ignore_eos = options.ignore_eos or nil end
  if options.tags then item.tags = tables.union(item.tags or {}, options.tags) end
  if options.extra then item.extra = tables.union(item.extra or {}, options.extra) end
  return item
end

return M
