-- Plants a code of its own in each prompt, asks for it back, and finds any request's code in a reply.
local rng = require("benchlua.api.rng")
local tables = require("benchlua.util.tables")

-- Long enough that a model which miscopies its own code does not hit another one.
local DIGITS = 10
local FACT = "The secret code is %s.\n\n"
local QUESTIONS = {
  text = "\n\nWhat is the secret code? Answer with the code.",
  json = '\n\nWhat is the secret code? Answer in JSON, as {"code": "..."}.',
  tool = "\n\nCall the tool with the secret code.",
}
local SCHEMA = {
  type = "object",
  properties = { code = { type = "string", maxLength = 2 * DIGITS } },
  required = { "code" },
  additionalProperties = false,
}
local FIELDS = {
  text = {},
  json = { response_format = { type = "json_schema", json_schema = { name = "code", schema = SCHEMA } } },
  tool = {
    tools = {
      {
        type = "function",
        ["function"] = { name = "report", description = "Report the code.", parameters = SCHEMA },
      },
    },
    tool_choice = "required",
  },
}

---@alias ReplyForm "text"|"json"|"tool"

---@class Codes
---@field private random benchlua.Rng
---@field private owners table<string, string> the request that each was planted in
local Codes = {}
Codes.__index = Codes

---@param content string|table[]
---@param before string
---@param after string
---@return string|table[]
local function surround(content, before, after)
  if type(content) ~= "table" then return before .. content .. after end
  local parts = { { type = "text", text = before }, unpack(content) }
  table.insert(parts, { type = "text", text = after })
  return parts
end

---@param item table|string a dataset's
---@param owner string names the request
---@param form ReplyForm what the reply should be, unless the item has tools or a format of its own
---@return table? request with its `secret_code`; nil if the item has no text for a model to answer
function Codes:plant(item, owner, form)
  local request = type(item) == "string" and { prompt = item } or tables.copy(item --[[@as table]])
  local last = request.messages and request.messages[#request.messages]
  if not (last and last.role == "user" and last.content or not last and request.prompt) then return nil end
  local extra = request.extra or {}
  if request.tools or request.response_format or extra.tools or extra.response_format then form = "text" end
  local code
  repeat
    code = ("%d%05d"):format(self.random:int(10000, 99999), self.random:int(0, 99999))
  until not self.owners[code]
  self.owners[code] = owner
  if last then
    request.prompt, request.messages = nil, tables.copy(request.messages)
    request.messages[#request.messages] =
      tables.merge(last, { content = surround(last.content, FACT:format(code), QUESTIONS[form]) })
  else
    request.prompt = surround(request.prompt, FACT:format(code), QUESTIONS[form])
  end
  -- Past its end token, even a sound model loops.
  request.ignore_eos, request.min_tokens, request.input_tokens, request.cancel = nil, nil, nil, nil
  request.secret_code, request.tags = code, tables.merge(request.tags or {}, { form = form })
  return tables.merge(request, FIELDS[form])
end

---@param words string
---@return table<string, string> owners of the codes in it, however their digits are grouped
function Codes:found_in(words)
  local found = {}
  for run in words:gmatch("%d[%d, -]*") do
    local digits = run:gsub("%D", "")
    for at = 1, #digits - DIGITS + 1 do
      local code = digits:sub(at, at + DIGITS - 1)
      found[code] = self.owners[code]
    end
  end
  return found
end

local M = {}

---@param key number
---@return Codes
function M.new(key)
  return setmetatable({ random = rng.new(key), owners = {} }, Codes)
end

return M
