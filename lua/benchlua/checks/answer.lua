-- bl.checks.answer: the reply gives the answer that a field of the dataset's row holds.
local answer_text = require("benchlua.checks.shared.answer_text")
local errors = require("benchlua.util.errors")
local loose = require("benchlua.util.loose")
local text = require("benchlua.util.text")

---@param words string
---@return string without the commas of 1,200
local function ungrouped(words)
  return (words:gsub("(%d),%f[%d](%d%d%d)%f[%D]", "%1%2"):gsub("(%d),%f[%d](%d%d%d)%f[%D]", "%1%2"))
end

---@param words string
---@return number? last
local function last_number(words)
  local last, padded = nil, "  " .. ungrouped(words)
  for at, digits in padded:gmatch("()(%d+%.?%d*)") do
    last = tonumber(digits) * (padded:find("^%W%-", at - 2) and -1 or 1)
  end
  return last
end

---@param words string
---@return string lower-case words, each between single spaces
local function plain(words)
  return ((" " .. words:lower() .. " "):gsub("[%s%p]+", " "))
end

---@param said string
---@param expected any
---@return boolean
local function gives(said, expected)
  -- GSM8K and its like end a worked solution with "#### 18".
  local wanted = text.trim(tostring(expected):match("####(.*)$") or tostring(expected))
  local number = wanted:find("^%-?[%d,.]+$") and tonumber(ungrouped(wanted))
  if number then return last_number(said) == number end
  -- Chinese, Japanese and Thai have no spaces to find a word by, and signs alone make no word.
  if wanted:find("[\224-\239]") or plain(wanted) == " " then
    return wanted ~= "" and said:find(wanted, 1, true) ~= nil
  end
  return plain(said):find(plain(wanted), 1, true) ~= nil
end

---@param row table
---@param field string
---@return any
local function value_in(row, field)
  for name, value in pairs(row) do
    if row[field] == nil and loose.name(tostring(name)) == loose.name(field) then return value end
  end
  return row[field]
end

---@param field? string default "answer"; it holds text, a number, or a list of which one will do
---@return bl.Check
return function(field)
  field = field or "answer"
  if type(field) ~= "string" then
    errors.misuse('bl.checks.answer takes a field\'s name, such as "answer"')
  end
  return function(reply, request, row)
    local expected = value_in(row, field)
    if expected == nil then expected = request[field] end
    if expected == nil or expected == "" then
      local names = table.concat(text.sorted_keys(row), ", ")
      return false, ("the row has no `%s` to compare with; it has %s"):format(field, names), "no_answer"
    end
    local said, choices = answer_text(reply), type(expected) == "table" and expected or { expected }
    for _, choice in ipairs(choices) do
      if gives(said, choice) then return true end
    end
    -- Replies and rows are private, and the summary and the page show this message.
    return false, ("the reply does not give the row's `%s`"):format(field), "wrong"
  end
end
