-- Decodes a row that is mostly lists of hash ids, each nearly the same as the one before. Comparing their text
-- is far faster than parsing their numbers, which is what lets a trace of gigabytes start in seconds.
local json = require("benchlua.util.json")

local M = {}

local KEY, COMMA = '"hash_ids":', 44
-- A shorter row is not worth the trouble.
local MIN_BYTES = 8192

---@param a string
---@param b string
---@return integer bytes at the start of both, in whole ids with their commas
local function common_length(a, b)
  local low, high = 0, math.min(#a, #b)
  -- Nearly always, at most the last few ids differ.
  local middle = math.max(0, high - 32)
  while high - low > 32 do
    if a:sub(low + 1, middle) == b:sub(low + 1, middle) then
      low = middle
    else
      high = middle
    end
    middle = math.floor((low + high) / 2)
  end
  while low > 0 and a:byte(low) ~= COMMA do
    low = low - 1
  end
  return low
end

---@param text string what is between a list's brackets
---@param last { text: string, ids: IdList } the list before it
---@return IdList? ids nil if it is broken
local function decode_list(text, last)
  local common = common_length(text, last.text)
  local added = json.decode("[" .. text:sub(common + 1) .. "]")
  if common == 0 or not added then return added end
  added.earlier = last.ids
  added.kept = (last.ids.kept or 0) + #last.ids - 1 - select(2, last.text:sub(common + 1):gsub(",", ""))
  return added
end

---@param value table
---@param lists IdList[]
local function put_back(value, lists)
  for name, member in pairs(value) do
    if name == "hash_ids" and type(member) == "table" and member.list then
      value[name] = lists[member.list] or {}
    elseif type(member) == "table" then
      put_back(member, lists)
    end
  end
end

---@param source string JSON
---@param skip_ids? boolean long rows get empty lists
---@return any value
---@return string? why
function M.decode(source, skip_ids)
  local parts, lists, copied, last = {}, {}, 0, { text = "", ids = {} }
  local key = #source >= MIN_BYTES and source:find(KEY, 1, true)
  while key do
    local open = source:match("^%s*()%[%s*%d", key + #KEY)
    local close = open and source:find("]", open, true)
    local is_flat = close
      and (source:find('"', open, true) or math.huge) > close
      and (source:find("[", open + 1, true) or math.huge) > close
    if is_flat then
      parts[#parts + 1] = ('%s{"list":%d}'):format(source:sub(copied + 1, open - 1), #parts + 1)
      copied = close
      if not skip_ids then
        local text = source:sub(open + 1, close - 1)
        last = { text = text, ids = decode_list(text, last) }
        if not last.ids then return json.decode(source) end
        lists[#parts] = last.ids
      end
    end
    key = source:find(KEY, math.max(key, copied) + 1, true)
  end
  if not parts[1] then return json.decode(source) end
  local value = json.decode(table.concat(parts) .. source:sub(copied + 1))
  if not value then return json.decode(source) end
  put_back(value, lists)
  return value
end

return M
