-- Edits a scenario's source as a person would, keeping its comments. The source is one of ours: its fields start at
-- a line of their own, two spaces in for each level, and each bl.param stands on one line and has a help text.
local lua_source = require("benchlua.util.lua_source")

---@class Draft
---@field private head string up to the first field
---@field private body string the fields
local Draft = {}
Draft.__index = Draft

---@param body string
---@param name string
---@param indent string
---@return integer? first where the field starts, with the comments above it
---@return integer last
local function find_field(body, name, indent)
  local first, last = body:find(("\n%s%s = [^\n]*"):format(indent, name))
  while
    first
    and (body:find("^\n" .. indent .. "[ })]", last + 1) or body:find("^\n" .. indent .. "end", last + 1))
  do
    last = select(2, body:find("^\n[^\n]*", last + 1))
  end
  while first and body:sub(1, first - 1):find("\n" .. indent .. "%-%-[^\n]*$") do
    first = body:sub(1, first - 1):match("^.*()\n")
  end
  return first, last --[[@as integer]]
end

---@param path string a field, such as "slo", or one of the load, such as "load.rate"
---@param value any nil removes it
---@param at_top? boolean where it goes if it is new
function Draft:set(path, value, at_top)
  local outer, name = path:match("^(%w+)%.") or "", path:match("[%w_]+$")
  local indent, line = outer == "" and "  " or "    ", ""
  if value ~= nil then
    line = ("\n%s%s = %s,"):format(indent, name, lua_source.value(value, indent, #indent + #name + 3))
  end
  local first, last = find_field(self.body, name, indent)
  if not first then
    last = outer ~= "" and self.body:match("\n  " .. outer .. " = {()\n") - 1 or at_top and 0 or #self.body
    first = last + 1
  end
  self.body = self.body:sub(1, first - 1) .. line .. self.body:sub(last + 1)
end

---@param pattern string
---@return boolean whether the fields hold it
function Draft:mentions(pattern)
  return self.body:find(pattern) ~= nil
end

---@param name string
---@return string? default as it is written
---@return integer first
---@return integer after
function Draft:parameter(name)
  local first, default, after = self.head:match('bl%.param%("' .. name:gsub("%p", "%%%0") .. '", ()(.-)(), "')
  return default, first, after
end

---@param name string a parameter that the source declares
---@param value any
function Draft:set_default(name, value)
  local _, first, after = self:parameter(name)
  self.head = self.head:sub(1, first - 1) .. lua_source.value(value) .. self.head:sub(after)
end

---@param name string a parameter that no field uses any more
function Draft:drop_parameter(name)
  self.head = self.head:gsub('\nlocal [%w_]+ = bl%.param%("' .. name .. '"[^\n]*', "")
end

---@return string
function Draft:source()
  return self.head .. self.body .. "\n})\n"
end

local M = {}

---@param source string
---@return Draft
function M.new(source)
  local head, body = source:match("^(.*\nreturn bl%.scenario%({)(\n.*)\n}%)\n*$")
  assert(
    head,
    "a generated scenario ends with `return bl.scenario({`, its fields and `})`, on lines of their own"
  )
  return setmetatable({ head = head, body = body }, Draft)
end

return M
