-- A workload's items. The probe and the warm-up rehearse the first ones, and use up none of them.
--
-- A dataset made by bl.dataset depends only on its ctx, so a rehearsal asks it again under another
-- salt. Any other function may keep count, so it is called once for each index and its items are copied.
local context = require("benchlua.api.context")
local datasets = require("benchlua.api.dataset")
local rng = require("benchlua.api.rng")
local tables = require("benchlua.util.tables")

-- A longer warm-up goes round these again.
local MAX_KEPT = 256

---@class MadeItem
---@field item any
---@field made? Made
---@field reusable? boolean a later stage sends it, if its own ends first
---@field stale? boolean it depends on something that only the rehearsal gave it

---@class Items
---@field count? integer how many there are, once the end has been seen
---@field package dataset? benchlua.Dataset
---@field package about? benchlua.DatasetSpec
---@field package family ContextFamily
---@field package makers table<string, fun(index: integer, time: number?): benchlua.Context> by phase
---@field package ahead table<integer, MadeItem> made for the load, and not taken yet
---@field package kept MadeItem[] made for a rehearsal
---@field package fresh_key? number of the one opening that a study puts on real prompts
local Items = {}
Items.__index = Items

---@param phase string
---@param purpose string
---@return ContextFamily
function Items:family_for(phase, purpose)
  return tables.merge(self.family, { phase = phase, purpose = purpose })
end

---@package
---@param phase string
---@param index integer
---@param time? number
---@return benchlua.Context
function Items:context(phase, index, time)
  local ctx = self.makers[phase](index, time)
  if phase ~= "measure" or self.fresh_key then ctx.made = { heads = {}, images = {} } end
  return ctx
end

---@package
---@param ctx benchlua.Context
---@return MadeItem?
function Items:produce(ctx)
  if not self.dataset then return {} end
  if self.count and ctx.index > self.count then return nil end
  local item = self.dataset(ctx)
  if item then return { item = item, made = ctx.made } end
  self.count = ctx.index - 1
  return nil
end

---@package
---@param index integer
---@return MadeItem?
function Items:keep(index)
  local ctx, guesses = self:context("measure", index, index == 1 and 0 or nil), self.family.target.guesses
  local shared, read_time = getmetatable(ctx).__index, false
  ctx.made = { heads = {}, images = {} }
  setmetatable(ctx, {
    __index = function(_, name)
      read_time = read_time or name == "time"
      return name == "time" and 0 or shared[name]
    end,
  })
  local entry = self:produce(ctx)
  if entry then entry.stale = read_time or self.family.target.guesses > guesses end
  return entry
end

---@package
---@param phase string
---@param index integer
---@return MadeItem?
function Items:copy_of_kept(phase, index)
  local place = (index - 1) % math.min(self.count or MAX_KEPT, MAX_KEPT) + 1
  for next_place = #self.kept + 1, place do
    self.kept[next_place] = self:keep(next_place)
  end
  local entry, images = self.kept[place], {}
  if not entry then return nil end
  if phase == "probe" and entry.stale then self.kept[place] = nil end
  local ctx = self:context(phase, index)
  for url, size in pairs(entry.made and entry.made.images or {}) do
    images[url] = ctx:image(size[1], size[2])
  end
  return { item = tables.deep_copy(entry.item, images), made = entry.made }
end

---@param phase "probe"|"warmup"
---@param index integer from 1; past the dataset's end it starts over
---@return MadeItem? nil if the dataset is empty
function Items:rehearse(phase, index)
  local entry
  while not entry and self.count ~= 0 do
    if self.about or not self.dataset then
      entry = self:produce(self:context(phase, self.count and (index - 1) % self.count + 1 or index, 0))
    else
      entry = self:copy_of_kept(phase, index)
    end
  end
  return entry
end

---Makes an item early, for an arrival pattern that reads it.
---@param index integer
---@param time number
---@return MadeItem?
function Items:peek(index, time)
  self.ahead[index] = self:take(index, time)
  return self.ahead[index]
end

---@param index integer
---@param time number
---@return MadeItem? nil when the dataset is used up
function Items:take(index, time)
  local entry = self.ahead[index]
  if entry then
    self.ahead[index] = nil
    return entry
  end
  entry = self.kept[index]
  if entry and not entry.stale then return entry end
  return self:produce(self:context("measure", index, time))
end

---@param index integer
---@param entry? MadeItem to hand out again; nil forgets one that was made early
function Items:put_back(index, entry)
  self.ahead[index] = entry
end

---@param phase string a rehearsal's, or "measure"
---@param index integer
---@param made? Made
---@return Opening?
function Items:opening(phase, index, made)
  if phase ~= "measure" then
    return { key = rng.key(0, self.family.salt, "opening", self.family.workload, phase, index), made = made }
  end
  return self.fresh_key and { key = self.fresh_key, made = made, real_only = true }
end

---@return integer? count for one pass over the dataset, if it knows
function Items:size()
  return self.about and self.about.size and self.about.size(self:context("measure", 1, 0)) or nil
end

---@return boolean endless it is known never to run out
function Items:is_endless()
  return not self.dataset or self.about ~= nil and not self.about.size
end

local M = {}

---@param dataset? benchlua.Dataset
---@param family ContextFamily without phase and purpose
---@param fresh_opening? boolean
---@return Items
function M.new(dataset, family, fresh_opening)
  local items = setmetatable({ dataset = dataset, about = datasets.about(dataset), family = family }, Items)
  items.makers, items.ahead, items.kept = {}, {}, {}
  items.fresh_key = fresh_opening and rng.key(0, family.salt, "fresh opening") or nil
  for _, phase in ipairs({ "probe", "warmup", "measure" }) do
    items.makers[phase] = context.maker(items:family_for(phase, "dataset"))
  end
  return items
end

return M
