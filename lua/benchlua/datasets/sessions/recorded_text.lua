-- Prompts for calls whose text was recorded.
local json = require("benchlua.util.json")
local tables = require("benchlua.util.tables")
local child = require("benchlua.native.rng").child

local M = {}

-- Prompts are compared in pieces of about 32 tokens, as a server's cache compares blocks.
local PIECE_BYTES = 128
-- Stands for the tokens that a chat template puts around a message.
local TEMPLATE_BYTES = 16

---@class TextCall
---@field id string
---@field key number
---@field output? integer
---@field messages? table[]
---@field history? TextCall
---@field replies? table<integer, TextCall> whose replies take the place of some of its messages
---@field answer? table the message that stands for its reply
---@field sent? bl.Request while it waits for a reply that is needed
---@field live? boolean its reply is needed, once there is one

---@param call TextCall
---@param recorded bl.RecordedCall
---@param by_id table<string, TextCall> the calls before it
function M.link(call, recorded, by_id)
  call.messages, call.answer = recorded.messages, recorded.answer
  call.history = recorded.history and by_id[recorded.history]
  if call.history and not call.history.answer then call.history.live = true end
  for place, id in pairs(recorded.replies or {}) do
    local author = by_id[tostring(id)]
    call.replies = call.replies or {}
    call.replies[place], author.live, author.answer = author, true, recorded.messages[place]
  end
end

---@param call TextCall
---@param reply_of fun(call: TextCall): table an assistant's message
---@return table[] messages its history, and then its own
function M.messages(call, reply_of)
  local chain, messages = { call }, {}
  while chain[#chain].history do
    chain[#chain + 1] = chain[#chain].history
  end
  for i = #chain, 1, -1 do
    for place, message in ipairs(chain[i].messages or {}) do
      local author = chain[i].replies and chain[i].replies[place]
      messages[#messages + 1] = author and reply_of(author) or message
    end
    messages[#messages + 1] = i > 1 and reply_of(chain[i]) or nil
  end
  return messages
end

---Puts words before the prompt, so that it shares no prefix with another play's.
---@param request bl.Request is changed; its messages are not
---@param words string
function M.mark(request, words)
  if not request.messages then
    request.prompt = words .. " " .. request.prompt
    return
  end
  local messages, first = tables.copy(request.messages), tables.copy(request.messages[1])
  if type(first.content) == "table" then
    first.content = {
      { type = "text", text = words },
      unpack(first.content --[[@as table]]),
    }
  else
    first.content = words .. " " .. (type(first.content) == "string" and first.content or "")
  end
  messages[1], request.messages = first, messages
end

---Adds a prompt to those that a cache without limit would hold.
---@param tree PrefixTree
---@param request { messages: table[]?, prompt: string?, tools: table?, model: string? }
---@return number share of its bytes that were there already
---@return integer bytes
function M.remember(tree, request)
  local ids, ends, bytes = {}, { [0] = 0 }, 0
  local function add(role, text)
    local key = child(child(0, request.model or ""), tostring(role))
    bytes = bytes + TEMPLATE_BYTES
    for from = 1, math.max(#text, 1), PIECE_BYTES do
      local piece = text:sub(from, from + PIECE_BYTES - 1)
      bytes = bytes + #piece
      ids[#ids + 1], ends[#ids + 1] = child(key, piece), bytes
    end
  end
  if request.tools then add("tools", json.encode(request.tools)) end
  for _, message in ipairs(request.messages or { { content = request.prompt } }) do
    local content = message.content or ""
    content = type(content) == "string" and content or json.encode(content)
    add(message.role, message.tool_calls and content .. json.encode(message.tool_calls) or content)
  end
  return ends[tree.from[tree:insert(ids)]] / bytes, bytes
end

return M
