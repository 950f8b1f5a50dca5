-- A workload's items. The probe and the warm-up borrow the first ones, and use up none of them.
--
-- A dataset made by bl.dataset depends only on its ctx, so they ask it again under another
-- salt. Any other function may keep count, so it is called once for each index and its items are copied.
local context = require("benchlua.workload.context")
local errors = require("benchlua.util.errors")
local origins = require("benchlua.api.origins")
local rng = require("benchlua.api.rng")
local tables = require("benchlua.util.tables")

-- A longer warm-up goes round these again.
local MAX_KEPT = 256

---@class ItemEntry
---@field channels? table<Target, Channel> the WebSockets of its session
---@field item any
---@field generated? Generated
---@field keyed_tokens? integer of its text, made with a key
---@field reusable? boolean a later stage sends it, if its own ends first
---@field stale? boolean it depends on something that was only a guess before the load

---@class Items
---@field count? integer how many there are, once the end has been seen
---@field author? function the one that gives the items, for errors to point at
---@field package dataset? benchlua.Dataset
---@field package about? Origin
---@field package family ContextFamily
---@field package makers table<string, fun(index: integer, time: number?): benchlua.Context> by phase
---@field package ahead table<integer, ItemEntry> made for the load, and not taken yet
---@field package kept ItemEntry[] made for the probe and the warm-up
---@field package fresh_key? number of the one prefix that a study puts on real prompts
local Items = {}
Items.__index = Items

---@param phase string
---@param purpose string
---@param methods? table in place of a dataset's
---@return fun(index: integer, time: number?): any maker of a ctx
function Items:contexts(phase, purpose, methods)
  local family = tables.copy(self.family)
  family.phase, family.purpose = phase, purpose
  return context.maker(family, methods)
end

---@package
---@param phase string
---@param index integer
---@param time? number
---@return benchlua.Context
function Items:context(phase, index, time)
  local ctx = self.makers[phase](index, time)
  if phase ~= "measure" or self.fresh_key then ctx.generated = { heads = {}, images = {} } end
  return ctx
end

---@package
---@param ctx benchlua.Context
---@return ItemEntry?
function Items:produce(ctx)
  if not self.dataset then return {} end
  if self.count and ctx.index > self.count then return nil end
  local outer = errors.blame(self.author)
  local item = self.dataset(ctx)
  errors.blame(outer)
  if item then return { item = item, generated = ctx.generated, keyed_tokens = ctx.keyed_tokens } end
  self.count = ctx.index - 1
  return nil
end

---@package
---@param index integer
---@return ItemEntry?
function Items:keep(index)
  local ctx, guesses = self:context("measure", index, index == 1 and 0 or nil), self.family.target.guesses
  local shared, read_time = getmetatable(ctx).__index, false
  ctx.generated = { heads = {}, images = {} }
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
---@return ItemEntry?
function Items:copy_of_kept(phase, index)
  local place = (index - 1) % math.min(self.count or MAX_KEPT, MAX_KEPT) + 1
  for next_place = #self.kept + 1, place do
    self.kept[next_place] = self:keep(next_place)
  end
  local entry, images = self.kept[place], {}
  if not entry then return nil end
  if phase == "probe" and entry.stale then self.kept[place] = nil end
  local ctx = self:context(phase, index)
  for url, size in pairs(entry.generated and entry.generated.images or {}) do
    images[url] = ctx:image(size[1], size[2])
  end
  return { item = tables.deep_copy(entry.item, images), generated = entry.generated }
end

---@param phase "probe"|"warmup"
---@param index integer from 1; past the dataset's end it starts over
---@return ItemEntry? nil if the dataset is empty
function Items:borrow(phase, index)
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
---@return ItemEntry?
function Items:peek(index, time)
  self.ahead[index] = self:take(index, time)
  return self.ahead[index]
end

---@param index integer
---@param time number
---@return ItemEntry? nil when the dataset is used up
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
---@param entry? ItemEntry to hand out again; nil forgets one that was made early
function Items:put_back(index, entry)
  self.ahead[index] = entry
end

---@param phase string a stage's `item_phase`
---@param index integer
---@param generated? Generated
---@return FreshPrefix?
function Items:fresh_prefix(phase, index, generated)
  if phase == "probe" or phase == "warmup" and not self.family.primes then
    return {
      key = rng.key(0, self.family.salt, "opening", self.family.workload, phase, index),
      generated = generated,
    }
  end
  return self.fresh_key and { key = self.fresh_key, generated = generated, real_only = true }
end

---@param phase string
---@return string start of its sessions' ids, which no other run or workload has
function Items:session_prefix(phase)
  local family = self.family
  phase = family.primes and phase == "warmup" and "measure" or phase
  return ("%012x-"):format(rng.key(0, family.salt, family.workload, phase) % 2 ^ 48)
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

---@param workload Workload
---@param options RunOptions
---@return Items
function M.new(workload, options)
  local family = { seed = options.seed, salt = options.salt, workload = workload.name, owner = workload }
  family.target, family.primes = workload.own_target, (workload.load.warmup or {}).primes
  family.timed = (origins.of(workload.load.arrivals) or {}).name == "trace"
  family.checked = workload.check ~= nil
  for _, stage in ipairs(workload.stages) do
    if stage.requests and not stage.warmup then family.requests = (family.requests or 0) + stage.requests end
  end
  local items =
    setmetatable({ dataset = workload.dataset, family = family, makers = {}, ahead = {}, kept = {} }, Items)
  items.about = origins.of(items.dataset)
  items.author = items.about and items.about.item or items.dataset
  items.fresh_key = options.fresh_opening and rng.key(0, family.salt, "fresh opening") or nil
  for _, phase in ipairs({ "probe", "warmup", "measure" }) do
    items.makers[phase] = items:contexts(phase, "dataset")
  end
  return items
end

return M
