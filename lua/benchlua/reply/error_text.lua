-- Digs what a server had to say out of an error, in whichever shape it came.
local json = require("benchlua.util.json")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local MAX_LENGTH = 400
-- Enough for any message; it keeps the pattern matching cheap on a page of megabytes.
local MAX_EXAMINED_BYTES = 16384
local MESSAGE_FIELDS = { "error", "message", "detail", "msg", "error_msg", "Message", "errors", 1 }
local ENTITIES = { lt = "<", gt = ">", amp = "&", quot = '"', nbsp = " ", ["#39"] = "'", ["#x27"] = "'" }

---@param value any
---@return string?
local function message_in(value)
  if type(value) ~= "table" then return type(value) == "string" and value:find("%S") and value or nil end
  for _, field in ipairs(MESSAGE_FIELDS) do
    local message = message_in(value[field])
    if message then
      -- FastAPI says "Field required" and names the field apart.
      local place = type(value.loc) == "table" and value.loc[#value.loc]
      return type(place) == "string" and place .. ": " .. message or message
    end
  end
end

---@param page string
---@return string
local function page_text(page)
  local title = page:match("<[Tt][Ii][Tt][Ll][Ee][^>]*>([^<]*)") or ""
  local body = page:gsub("<head[%s>].-</head>", " "):gsub("<script.-</script>", " ")
  body = body:gsub("<style.-</style>", " "):gsub("<[^<>]*>", " ")
  if not body:find(title, 1, true) then body = title .. ": " .. body end
  return (body:gsub("&(#?%w+);", ENTITIES))
end

---@param body string
---@return string
local function body_text(body)
  local value = json.decode(body) or json.decode(body:match("data: ?([^\r\n]*)") or "")
  local message = message_in(value)
  if message then return message end
  local is_page = body:find("^%s*<") and body:sub(1, MAX_EXAMINED_BYTES):find("</%a")
  return is_page and page_text(body:sub(1, MAX_EXAMINED_BYTES)) or body
end

---One short line without secrets or control characters; "" if the server said nothing.
---@param problem any a body (JSON, an SSE event, HTML or plain text) or a decoded value
---@return string
return function(problem)
  local words
  if type(problem) == "string" then
    words = body_text(problem)
  elseif type(problem) == "table" then
    words = message_in(problem) or json.encode(problem)
  else
    words = problem == nil and "" or tostring(problem)
  end
  -- Redact first: a key that was cut in two would no longer be recognised.
  words = secrets.redact(words):sub(1, MAX_EXAMINED_BYTES):gsub("%s+", " ")
  return text.clip(text.printable(text.trim(words)), MAX_LENGTH)
end
