-- What bl.datasets.agents and bl.datasets.log share: a recording's sessions, in order of their start, as items.
local bl = require("benchlua")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local made_up = require("benchlua.datasets.sessions.made_up")
local origins = require("benchlua.api.origins")
local playable = require("benchlua.datasets.sessions.playable")
local prefix_tree = require("benchlua.datasets.sessions.prefix_tree")
local recordings = require("benchlua.datasets.sessions.recording")
local rng = require("benchlua.api.rng")
local schema = require("benchlua.util.schema")
local source = require("benchlua.datasets.shared.source")
local synthetic = require("benchlua.datasets.shared.synthetic")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local M = {}

local PROBE_TOKENS, LONG_S = 16, 3600

---@class AgentsOptions: bl.AgentsOptions
---@field speed number
---@field scale number
---@field max_think? number
---@field part_way integer

local FIELDS = {
  path = { type = "string", required = true },
  format = "string|table",
  encoding = "string",
  speed = { type = "number", default = 1, above = 0 },
  scale = { type = "number", default = 1, above = 0 },
  max_think = "time",
  max_context = { type = "integer", min = 2 },
  block_tokens = { type = "integer", min = 1 },
  part_way = { type = "integer", default = 0, min = 0 },
  repeats = "boolean",
  ignore_eos = { type = "boolean", default = true },
  keep_model = "boolean",
  fields = "table",
  time_unit = { type = "string", one_of = { "s", "ms", "us", "ns" } },
}
local LOG_FIELDS = { body = "string", time = "string", session = "string" }

---Each point of a study loads its scenario anew, and should not wait for the same check again.
---@type { key: string?, recording: Recording? }
local latest = {}

---@param path string
---@param options AgentsOptions
---@return Recording
local function open(path, options)
  local settings = tables.merge(options, { path = path, part_way = 0, mtime = (fs.stat(path) or {}).mtime })
  settings.format = tostring(options.format)
  local key = json.encode(settings)
  if latest.key ~= key then latest = { key = key, recording = recordings.open(path, options) } end
  return latest.recording
end

---One pass over all sessions. Text is shared between its sessions as it was recorded, and never with another's.
---@class Round
---@field number integer from 0
---@field key number
---@field blocks BlockScope of the hash ids that all sessions share
---@field texts PrefixTree
---@field next integer the first session that it has not seen

---@param recording Recording
---@param round Round
---@param place integer
---@return Playable
function M.play(recording, round, place)
  local session, key = recording.sessions[place], rng.key(round.key, "session", place)
  local graph = recording:graph(session)
  local scope = session.global and round.blocks or made_up.new_scope(key, #graph.calls)
  round.next = place + 1
  local play = { options = recording.options, key = key, scope = scope, texts = round.texts }
  play.mark = round.number > 0 and round.key or nil
  local made = playable(graph, play)
  if not session.global then scope.tree.edges = {} end -- no further call will look for its prefix here
  return made
end

---@param number integer
---@param key string
---@return Round
function M.new_round(number, key)
  local own_key = rng.key(0, key, number)
  return {
    number = number,
    key = own_key,
    blocks = made_up.new_scope(own_key, 0),
    texts = prefix_tree.new(),
    next = 1,
  }
end

---@param ctx benchlua.Context
---@param recording Recording
local function warn_of_misfits(ctx, recording)
  for _, change in ipairs(recording.changes) do
    log.warn("%s", change)
  end
  local span_s, scale = recording.sessions[#recording.sessions].at, recording.options.scale
  if ctx.timed and span_s > LONG_S then
    local hint = "--speed, --max-think, --duration or --concurrency makes that shorter"
    log.note("on the recording's clock, the last session starts after %s; %s", units.duration(span_s), hint)
  end
  local longest, room = recording.longest, ctx.target.max_context()
  if not longest and scale ~= 1 then
    log.warn(
      "the recording holds its prompts' text, so the scale changes only the replies whose length it gives"
    )
  elseif longest and room and longest > room then
    local message = "the longest call has %s tokens, and the server takes %s, so some calls will fail: "
      .. "shrink all with --scale %.2g, or leave those out with --max-context %d"
    log.warn(message, text.thousands(longest), text.thousands(room), 0.95 * scale * room / longest, room)
  end
end

---Its reply tells what the chat template adds.
---@param ctx bl.Context
---@param recording Recording
---@return bl.Request
local function probe_item(ctx, recording)
  if not recording.longest then return { prompt = "Say hello.", max_tokens = 1 } end
  ctx:overhead(2) -- so that the probe measures a further turn too
  return { prompt = ctx:text(PROBE_TOKENS), input_tokens = PROBE_TOKENS + ctx:overhead(), max_tokens = 1 }
end

---@param given table
---@param name string
---@return AgentsOptions
local function check_options(given, name)
  local what = "bl.datasets." .. name
  local options = schema.check(given, FIELDS, what)
  options.fields = options.fields and schema.check(options.fields, LOG_FIELDS, what .. ": fields")
  local format = options.format or (name == "log" or options.fields) and "log" or nil
  if type(format) == "table" and type(format.read) ~= "function" then
    errors.misuse("%s: a format of your own is a table with a function `read`", what)
  elseif type(format) == "string" and not package.preload["benchlua.datasets.formats." .. format] then
    errors.misuse("%s: there is no format `%s`; %s", what, format, text.suggest(format, recordings.FORMATS))
  elseif type(format) == "string" and format ~= "log" and (options.fields or options.time_unit) then
    local only = "--body-field, --time-field, --session-field, `fields` and `time_unit`"
    errors.misuse("%s: %s are for a log; the format %s has fields of its own", what, only, format)
  elseif not fs.stat(source.absolute(options.path)) then
    errors.misuse("%s: there is no file or folder %s", what, source.absolute(options.path))
  end
  options.format = format
  return options
end

---@param given table
---@param name "agents"|"log"
---@return function dataset
function M.dataset(given, name)
  local options, own_key, rounds, primed = check_options(given, name), synthetic.own_key(), {}, {}
  local path = source.absolute(options.path)
  local opened ---@type Recording
  local function recording()
    opened = opened or open(path, options)
    return opened
  end
  local function round_for(ctx, number, place)
    local round = rounds[ctx.workload]
    if round and round.number == number and round.next <= place then return round end
    round = M.new_round(number, own_key(ctx))
    -- A warm-up that primes the cache has sent some of the measured sessions' text.
    if options.part_way > 0 then
      round.texts = primed[number] or round.texts
      primed[number] = ctx.phase == "warmup" and round.texts or nil
    end
    rounds[ctx.workload] = round
    return round
  end
  local function item(ctx)
    if ctx.phase == "probe" then
      warn_of_misfits(ctx, recording()) -- each run starts here, so its results get the warnings
      return probe_item(ctx, opened)
    end
    local sessions = recording().sessions
    local number, place = math.floor((ctx.index - 1) / #sessions), (ctx.index - 1) % #sessions + 1
    -- On the recording's clock a duration only caps a replay, while a number of sessions is a promise.
    local repeats = options.repeats
      or options.repeats == nil and (not ctx.timed or (ctx.requests or 0) > #sessions)
    if number > 0 and not repeats then return nil end
    local round = round_for(ctx, number, place)
    for other = round.next, place - 1 do -- another worker's, whose blocks this session may share
      if sessions[other].global then M.play(opened, round, other) end
    end
    local play = M.play(opened, round, place)
    -- A further round starts one mean gap after the last session.
    play.at = sessions[place].at + number * sessions[#sessions].at * #sessions / math.max(#sessions - 1, 1)
    if ctx.index <= options.part_way then play:start_part_way(ctx.rng) end
    return play
  end
  local shown = tables.copy(options)
  if type(options.format) == "table" then shown.format = "own" end
  local dataset = bl.dataset({
    name = name,
    options = shown,
    item = item,
    size = function()
      return math.max(#recording().sessions, options.part_way)
    end,
  })
  origins.of(dataset).recording = recording
  return dataset
end

return M
