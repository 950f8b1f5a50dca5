-- A recorded chat, in OpenAI's or ShareGPT's spelling, as the user's turns and the replies that they got.
local loose = require("benchlua.util.loose")
local text = require("benchlua.util.text")

local M = {}

-- Any other speaker who answers a user is taken for a model.
local ROLES = {
  assistant = "assistant",
  gpt = "assistant",
  chatgpt = "assistant",
  bing = "assistant",
  bard = "assistant",
  human = "user",
  user = "user",
  prompter = "user",
  system = "system",
  developer = "system",
  tool = "tool",
  observation = "tool",
}

---@class Conversation
---@field system? string
---@field turns string[]
---@field replies table<integer, string>
---@field starts_empty? boolean the first question that got a reply is empty, so `turns` starts with a later one

---@param content any
---@return string?
function M.text_of(content)
  if type(content) ~= "table" then return type(content) == "string" and content or nil end
  local parts = {}
  for _, part in ipairs(content) do
    if type(part) == "table" and type(part.text) == "string" then parts[#parts + 1] = part.text end
  end
  return table.concat(parts, "\n")
end

---@param speaker any
---@return string? role in OpenAI's spelling
function M.role_of(speaker)
  return speaker == "developer" and speaker or type(speaker) == "string" and ROLES[loose.name(speaker)] or nil
end

---@param earlier string?
---@param later string
---@return string
local function joined(earlier, later)
  return earlier and earlier .. "\n\n" .. later or later
end

--- Messages in a row from one side are joined. Replies before the first question are left out: ShareGPT cuts
--- long chats into records that may start with one.
---@param messages any[]
---@return Conversation?
---@return string? why
function M.read(messages)
  local turns, replies, system, stranger = {}, {}, nil, nil
  local asked, starts_empty = false, nil
  for position, message in ipairs(messages) do
    local fields = type(message) == "table" and loose.fields(message) or {}
    local speaker, content =
      fields.from or fields.role, M.text_of(fields.value or fields.content or fields.text or "")
    if type(speaker) ~= "string" or not content then
      return nil, ("message %d needs `from` and `value`, or `role` and `content`, as text"):format(position)
    end
    local known = ROLES[loose.name(speaker)]
    local role = content:find("%S") and (known or "assistant")
    if not known then stranger = stranger or speaker end
    if #turns == 0 and asked and (known or "assistant") == "assistant" then starts_empty = true end
    asked = asked or known == "user"
    if role == "system" and #turns == 0 then
      system = joined(system, content)
    elseif role == "user" then
      local turn = (#turns == 0 or replies[#turns]) and #turns + 1 or #turns
      turns[turn] = joined(turns[turn], content)
    elseif role == "assistant" and #turns > 0 then
      replies[#turns] = joined(replies[#turns], content)
    end
  end
  if stranger and #turns == 0 then
    return nil, ("no speaker is `human` or `user`, and `%s` is unknown"):format(text.clip(stranger, 40))
  end
  return { system = system, turns = turns, replies = replies, starts_empty = starts_empty }
end

return M
