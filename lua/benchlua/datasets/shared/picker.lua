-- Gives each request its row: the n-th usable one, in file or shuffled order, and round again after the last.
-- Which rows are usable does not depend on who asks, so shards agree.
local drops = require("benchlua.datasets.shared.drops")
local errors = require("benchlua.util.errors")
local log = require("benchlua.util.log")
local shuffle = require("benchlua.datasets.shared.shuffle")

-- Syntax is always checked whole. The content is too, up to this size; beyond it, only that of the first
-- rows, so that a large file starts as fast as a small one.
local CHECK_WHOLE_BYTES = 32 * 1024 * 1024
local CHECK_FIRST_ROWS = 1000

---@alias RowJudge fun(row: integer): string?, boolean? why the row is left out, and whether it is broken

---@class Picker
---@field package rows bl.Rows
---@field package judge RowJudge
---@field package order? fun(place: integer): integer
---@field package usable integer[]
---@field package judged integer
---@field package drops Drops
---@field package strict boolean a broken row is an error
---@field package repeats boolean
local Picker = {}
Picker.__index = Picker

--- Judges rows until so many are usable, or none is left.
---@package
---@param wanted number
function Picker:find(wanted)
  while #self.usable < wanted and self.judged < self.rows:count() do
    self.judged = self.judged + 1
    local row = self.order and self.order(self.judged) or self.judged
    local why, broken = self.judge(row)
    if not why then
      self.usable[#self.usable + 1] = row
    elseif not broken then
      self.drops:add(why, row)
    elseif self.strict then
      errors.usage("%s: %s; mend the row, or set skip_broken = true", self.rows:where(row), why)
    else
      -- Finding the line would read a large file in the middle of the load.
      local path = self.rows.path
      log.warn_once("broken " .. path, "%s, row %d: %s; such rows are skipped", path, row, why)
      self.drops:add("broken", row)
    end
  end
end

--- How many requests send each row once. For a large file it is an upper bound, and the rows just end sooner.
---@return integer
function Picker:one_pass()
  self.repeats = false
  return self.rows:count() - self.drops.total
end

---@param index integer
---@return integer? row
function Picker:row(index)
  self:find(index)
  local usable = #self.usable
  if index > usable then
    if not self.repeats then return nil end
    self.drops:warn_of_repeats(usable)
  end
  return self.usable[(index - 1) % usable + 1]
end

local M = {}

---@param rows bl.Rows
---@param judge RowJudge
---@param ctx table
---@param options { shuffle: boolean?, repeats: boolean, skip_broken: boolean? }
---@return Picker
function M.new(rows, judge, ctx, options)
  local count = rows:count()
  local picker = setmetatable({
    rows = rows,
    judge = judge,
    order = options.shuffle and shuffle.new(count, ctx:shared_rng("rows")) or nil,
    usable = {},
    judged = 0,
    drops = drops.new(rows),
    strict = not options.skip_broken,
    repeats = options.repeats,
  }, Picker)
  picker:find(count > 0 and rows:offset(count) > CHECK_WHOLE_BYTES and CHECK_FIRST_ROWS or count)
  picker.strict = false
  picker.drops:report(picker.judged)
  if options.repeats and picker.judged == count and (ctx.requests or 0) > #picker.usable then
    picker.drops:warn_of_repeats(#picker.usable, ctx.requests)
  end
  return picker
end

return M
