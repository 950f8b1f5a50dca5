-- A scenario's `load`, and the list of stages that it stands for.
local rng = require("benchlua.api.rng")
local schema = require("benchlua.util.schema")

local load = {}

local RATE = { type = "number|function|table", min = 0 }
local CONCURRENCY = { type = "integer", min = 1, max = 1e7 }
local REQUESTS = { type = "integer", min = 1 }
local DURATION = { type = "time", above = 0 }

local FIELDS = {
  rate = RATE,
  arrivals = "callable",
  concurrency = CONCURRENCY,
  requests = REQUESTS,
  duration = DURATION,
  drain = "time",
  warmup = "table",
  stages = "list",
}
local WARMUP_FIELDS =
  { requests = { type = "integer", min = 0 }, duration = "time", apart = "boolean", primes = "boolean" }
local STAGE_FIELDS = {
  name = "string",
  rate = RATE,
  concurrency = CONCURRENCY,
  requests = REQUESTS,
  duration = DURATION,
  measure = { type = "boolean", default = true },
}
local RAMP_END = { type = "number", min = 0, max = 1e9, required = true }

---@param fields table
---@param what string
local function check_rate(fields, what)
  if type(fields.rate) == "table" then
    fields.rate = schema.check(fields.rate, { from = RAMP_END, to = RAMP_END }, what .. ".rate")
  end
end

---@param given table[]
---@param what string
---@return table[]
local function check_stages(given, what)
  local stages, named, measured = {}, {}, false
  for i, fields in ipairs(given) do
    local place = ("%s.stages[%d]"):format(what, i)
    local stage = schema.check(fields, STAGE_FIELDS, place)
    check_rate(stage, place)
    stage.name = stage.name or tostring(i)
    if not (stage.duration or stage.requests) then
      schema.refuse(place, nil, "a stage needs `duration` or `requests`")
    elseif named[stage.name] then
      schema.refuse(place, "name", "two stages are named `%s`", stage.name)
    end
    stages[i], named[stage.name], measured = stage, true, measured or stage.measure
  end
  if not measured then schema.refuse(what, "stages", "at least one stage must be measured") end
  return stages
end

---@param fields any
---@param what string
---@return bl.Load
function load.check(fields, what)
  local checked = schema.check(fields, FIELDS, what)
  check_rate(checked, what)
  if checked.warmup then
    checked.warmup = schema.check(checked.warmup, WARMUP_FIELDS, what .. ".warmup")
    if not (checked.warmup.requests or checked.warmup.duration) then
      schema.refuse(what, "warmup", "`warmup` needs `requests` or `duration`")
    end
  end
  if checked.stages then
    local stray = checked.duration and "duration" or checked.requests and "requests"
    if stray then schema.refuse(what, stray, "with `stages`, `%s` belongs in each stage", stray) end
    checked.stages = check_stages(checked.stages, what)
  end
  return checked
end

---How arrivals are timed: by a schedule, as slots free up (a closed loop), or all at once.
---@alias Pacing "schedule"|"slot"|"burst"

---@class Stage
---@field number integer from 1, in order
---@field name? string
---@field phase "probe"|"warmup"|"measure"
---@field item_phase "probe"|"warmup"|"measure" its items' `ctx.phase`; "measure" also for `measure = false`
---@field warmup? boolean it is the load's warm-up, which borrows the first items and gives them fresh prefixes
---@field pacing Pacing
---@field cut_by_time? boolean a closed loop with a `duration`: the server decides how far it gets
---@field trace? boolean the probe's, with --trace-http
---@field rate? bl.Rate
---@field concurrency? integer
---@field requests? integer
---@field duration? number

---Whether an arrival pattern spaces out a rate, as a Poisson process does, or has times of its own, as a
---trace has. It is called once to find out, so give it a spare copy: a pattern may keep count.
---@param pattern function
---@return boolean
function load.needs_rate(pattern)
  local asked = false
  local ctx = { index = 1, time = 0, rng = rng.new(0), workload = "", phase = "measure", seed = 0 }
  setmetatable(ctx, {
    __index = function(_, name)
      asked = asked or name == "rate" or name == "mean_gap"
    end,
  })
  return not pcall(pattern, ctx) and asked
end

---@param fields table a stage's, or the load's own
---@param whole bl.Load
---@param refuse fun(message: string)
---@param needs_rate fun(): boolean
---@return Stage
local function make_stage(fields, whole, refuse, needs_rate)
  local rate = fields.rate or whole.rate
  -- A pattern that only spaces out a rate leaves a stage with a cap and no rate a closed loop.
  local closed = not rate and whole.stages and fields.concurrency and whole.arrivals and needs_rate()
  local scheduled = rate ~= math.huge and (rate or not closed and whole.arrivals)
  local concurrency = fields.concurrency or whole.concurrency
  local stage = {
    name = fields.name,
    phase = fields.measure == false and "warmup" or "measure",
    item_phase = "measure",
    pacing = scheduled and "schedule" or concurrency and "slot" or "burst",
    rate = rate ~= math.huge and rate or nil,
    concurrency = concurrency,
    requests = fields.requests,
    duration = fields.duration,
  }
  if type(rate) == "table" and not (stage.duration or stage.requests) then
    refuse("a ramp needs `duration` or `requests`")
  elseif rate == 0 and not (whole.stages and stage.duration) then
    refuse("a rate of 0 would never send: it is only for a stage that pauses for a `duration`")
  elseif stage.duration and stage.pacing == "burst" then
    refuse("`duration` needs `rate` or `concurrency`: without either, all requests go at once")
  end
  return stage
end

---The warm-up runs at the pace with which the first stage starts.
---@param warmup table
---@param first Stage
---@param refuse fun(message: string)
---@return Stage
local function make_warmup(warmup, first, refuse)
  local rate = first.rate
  rate = type(rate) == "table" and rate.from or type(rate) == "function" and rate(0) or rate
  if rate and not (type(rate) == "number" and rate > 0) then rate = 1 end
  if warmup.duration and first.pacing == "burst" then
    refuse("a warm-up by `duration` needs `rate` or `concurrency`; give it `requests`")
  end
  return {
    phase = "warmup",
    item_phase = "warmup",
    warmup = true,
    pacing = first.pacing,
    rate = rate,
    concurrency = first.concurrency,
    requests = warmup.requests,
    duration = warmup.duration,
  }
end

---@param whole bl.Load checked, and with the command line's values
---@param refuse fun(message: string)
---@param needs_rate fun(): boolean what `load.needs_rate` says of its arrival pattern; seldom called
---@return Stage[] stages the warm-up first
function load.stages(whole, refuse, needs_rate)
  local stages, warmup = {}, whole.warmup
  for i, fields in ipairs(whole.stages or { whole }) do
    stages[i] = make_stage(fields, whole, refuse, needs_rate)
  end
  if warmup and warmup.requests ~= 0 and warmup.duration ~= 0 then
    table.insert(stages, 1, make_warmup(warmup, stages[1], refuse))
  end
  for number, stage in ipairs(stages) do
    stage.number, stage.cut_by_time = number, stage.pacing == "slot" and stage.duration ~= nil
  end
  return stages
end

---Whether the shards can reach a stage with different counts of arrivals behind them. That happens after
---a closed loop that ends by time, in which each shard gets as far as the server lets it.
---@param stages Stage[]
---@return boolean
function load.counts_diverge(stages)
  for i = 1, #stages - 1 do
    if stages[i].cut_by_time and not stages[i].warmup then return true end
  end
  return false
end

return load
