-- Parses lines of requests.jsonl. A run's records have few outlines (native/outline), so the first line
-- of each goes through the JSON parser and the type checks, and the rest only give their values.
local is_record = require("benchlua.record.line").is_record
local json = require("benchlua.util.json")
local outlines = require("benchlua.native.outline")

-- The list of gaps comes last, and is left out of the outline, since its length varies.
local GAPS = ',"itl_ms":['
local MAX_OUTLINES = 500

---@type table<string, (fun(gaps: number[]): Record?)|false>
local makers = {}
local known = 0

---@param tree any in which each number says which value belongs there
---@return string? source of an expression that makes it; nil if it holds a list
local function expression(tree)
  if type(tree) ~= "table" then return type(tree) == "number" and ("v%d"):format(tree) or tostring(tree) end
  local members = {}
  for key, member in pairs(tree) do
    local value = type(key) == "string" and type(member) ~= "string" and expression(member)
    if not value then return nil end
    members[#members + 1] = ("[%q] = %s,"):format(key, value)
  end
  return not getmetatable(tree) and "{" .. table.concat(members) .. "}" or nil
end

---Call it with the values of a sound record at hand. Of the file, only quoted keys enter the code.
---@param outline string
---@param count integer
---@return (fun(gaps: number[]): Record?)|false maker which gives nil if a value has another type
local function compile(outline, count)
  local tree = outlines.numbered_tree(outline .. "}", count)
  local made = tree and tree.itl_ms == nil and expression(tree)
  if not made then return false end
  local lines = { "local value = ... return function(gaps)" }
  for i = 1, count do
    local is_wrong = type(outlines.value(i)) == "number" and 'type(V) ~= "number" or V - V ~= 0'
      or 'type(V) ~= "string"'
    lines[i + 1] = ("local V = value(%d) if %s then return nil end"):format(i, is_wrong):gsub("V", "v" .. i)
  end
  lines[count + 2] = ("return { itl_ms = gaps, %s end"):format(made:sub(2))
  local chunk = load(table.concat(lines, "\n"), "=[benchlua/record]")
  return chunk and chunk(outlines.value) or false
end

---@param line string
---@return Record?
local function parse_fully(line)
  local value = json.decode(line)
  return is_record(value) and value or nil
end

---@param line string
---@return Record? record nil if the line is damaged
return function(line)
  local first, last = line:find(GAPS, 1, true)
  local gaps = last and outlines.numbers(line, last, "]}")
  if not gaps then return parse_fully(line) end
  local outline, count = outlines.of(line, first - 1)
  local maker = makers[outline]
  local record = maker and maker(gaps[1] and gaps or json.array(gaps)) or parse_fully(line)
  if record and outline and maker == nil and known < MAX_OUTLINES then
    makers[outline], known = compile(outline, count), known + 1
  end
  return record
end
