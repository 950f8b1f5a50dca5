-- Small text helpers for messages.
local text = {}

---@param character string
---@return string
local function escaped(character)
  return (character:gsub(".", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end))
end

---@param sequence string a byte beyond ASCII and the continuation bytes after it
---@return string
local function printable_sequence(sequence)
  local lead = sequence:byte()
  local length = lead < 0xC2 and 0 or lead < 0xE0 and 2 or lead < 0xF0 and 3 or lead < 0xF5 and 4 or 0
  local character = sequence:sub(1, length)
  local unsafe = length == 0
    or #character < length
    or character:find("^[\194\224][\128-\159]") -- C1 controls, overlong forms
    or character:find("^\237[\160-\191]") -- surrogates
    or character:find("^\226\128[\168-\174]") -- line separators, direction overrides
    or character:find("^\226\129[\166-\169]")
  return unsafe and escaped(sequence) or character .. escaped(sequence:sub(length + 1))
end

---Text that a terminal shows rather than obeys: control codes and broken UTF-8 are spelled out.
---@param value any
---@param keep_lines? boolean else line breaks become spaces
---@return string
function text.printable(value, keep_lines)
  local raw = tostring(value)
  if raw:find("^[ -~]*$") then return raw end
  local flat = raw:gsub("\r\n", "\n"):gsub(keep_lines and "\t" or "[\t\n]", " ")
  return (flat:gsub("[%z\1-\9\11-\31\127]", escaped):gsub("[\128-\255][\128-\191]*", printable_sequence))
end

---At most `limit` bytes, cut between characters and marked with "..." if cut.
---@param value string
---@param limit integer
---@return string
function text.clip(value, limit)
  if #value <= limit then return value end
  local cut = math.max(limit - 3, 0)
  while cut > 0 and value:find("^[\128-\191]", cut + 1) do
    cut = cut - 1
  end
  return value:sub(1, cut) .. "..."
end

---@param value string
---@return string
function text.trim(value)
  local first = value:find("%S")
  return first and value:match("^.*%S", first) or ""
end

---@param value string
---@param pattern? string of one part; default: a word
---@return string[] parts
function text.split(value, pattern)
  local parts = {}
  for part in value:gmatch(pattern or "%S+") do
    parts[#parts + 1] = part
  end
  return parts
end

---@param value string
---@param unsafe? string a pattern for the bytes to escape; default: all that a path's segment cannot hold
---@return string
function text.escape_url(value, unsafe)
  return (value:gsub(unsafe or "[^%w._~-]", function(byte)
    return ("%%%02X"):format(byte:byte())
  end))
end

---@param value string with escapes such as %2F
---@return string
function text.unescape_url(value)
  return (value:gsub("%%(%x%x)", function(code)
    return string.char(tonumber(code, 16))
  end))
end

local TRUE_WORDS = { ["true"] = true, yes = true, on = true, ["1"] = true }
local FALSE_WORDS = { ["false"] = true, no = true, off = true, ["0"] = true }

---@param value any
---@return boolean? nil if it says neither yes nor no
function text.boolean(value)
  local word = text.trim(tostring(value)):lower()
  if FALSE_WORDS[word] then return false end
  return TRUE_WORDS[word]
end

---Edits from one to the other, where a swap of neighbours is one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local older, previous = {}, {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], older[j - 2] + 1)
      end
    end
    older, previous = previous, row
  end
  return previous[#b]
end

---The name that a misspelt word most likely meant; nil if none is close.
---@param word string
---@param names string[]
---@param max_edits? integer default: half the word, and any name that holds it or is a part of it
---@return string?
function text.nearest(word, names, max_edits)
  word = word:sub(1, 100):lower()
  local best, best_distance = nil, (max_edits or math.max(2, #word / 2)) + 0.01
  for _, name in ipairs(names) do
    local lower = name:lower()
    local related = #word > 2 and #lower > 2 and (lower:find(word, 1, true) or word:find(lower, 1, true))
    local edits = distance(word, lower)
    edits = related and not max_edits and math.min(edits, 2 - 1 / (edits + 1)) or edits
    if edits < best_distance and edits < #word then
      best, best_distance = name, edits
    end
  end
  return best
end

---The end of a message about an unknown name.
---@param word string
---@param names string[]
---@return string
function text.suggest(word, names)
  local nearest = text.nearest(word, names)
  if nearest then return ("did you mean `%s`?"):format(nearest) end
  return names[1] and "known are: " .. table.concat(names, ", ") or "there are none"
end

---@param items string[]
---@param separator string
---@param most integer
---@return string such as "a, b and 3 more"
function text.listed(items, separator, most)
  local more = #items > most and (" and %d more"):format(#items - most) or ""
  return table.concat(items, separator, 1, math.min(#items, most)) .. more
end

---@param field string such as "dry_run"
---@return string such as "--dry-run"
function text.flag(field)
  return "--" .. field:gsub("_", "-")
end

---@param number number
---@return string grouped rounded and written like "12,345"
function text.thousands(number)
  local grouped = ("%.0f"):format(number):reverse():gsub("(%d%d%d)", "%1,"):reverse()
  return (grouped:gsub("^(%-?),", "%1"))
end

---@param a any
---@param b any
---@return boolean
local function key_is_before(a, b)
  local kind = type(a)
  if kind ~= type(b) then return kind < type(b) end
  if kind == "string" or kind == "number" then return a < b end
  return tostring(a) < tostring(b)
end

---@generic K
---@param map table<K, any>
---@return K[]
function text.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, key_is_before)
  return keys
end

---@param value number
---@return string the fewest digits that read back the same, or "inf"
function text.digits(value)
  local digits
  for precision = 15, 17 do
    digits = ("%." .. precision .. "g"):format(value)
    if tonumber(digits) == value then break end
  end
  return digits
end

return text
