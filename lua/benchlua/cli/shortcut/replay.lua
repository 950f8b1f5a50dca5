-- The scenario that `benchlua replay` stands for, and --replay on any other command.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local installed = require("benchlua.api.installed")
local lua_source = require("benchlua.util.lua_source")
local units = require("benchlua.util.units")

local M = {}

-- stylua: ignore
M.FLAGS = {
  { "--replay", "PATH", "Play the sessions that this file or folder has recorded." },
  { "--speed", "X", "Divide recorded times and pauses by this." },
  { "--max-think", "TIME", "Pause no longer than this between two calls, or two sessions' starts." },
  { "--scale", "X", "Multiply recorded lengths by this, such as 0.1." },
  { "--max-context", "N", "Leave out the calls that need a longer context." },
  { "--part-way", false, "Start the first sessions part-way through, with their caches primed." },
  { "--session-header", "NAME", "Send each session's id in this header. Default: X-Session-ID." },
  { "--keep-model", false, "Send the recorded model names, not the target's." },
  { "--trace-format", "NAME", "Default: told by the content." },
  { "--block-tokens", "N", "Tokens for each hash id, if not the format's usual number." },
  { "--body-field", "NAME", "In a log: the request's body, such as http.request." },
  { "--time-field", "NAME", "In a log: when the request came." },
  { "--session-field", "NAME", "In a log: the id of its session." },
}

-- Points of a study are compared, so each gets the same time, whatever its load.
local STUDY_DURATION = "2m"

local SOURCE = [[
-- Recorded sessions, played %s.
local bl = require("benchlua")

local speed = bl.param("speed", %s, "divides recorded times and pauses")
local scale = bl.param("scale", %s, "multiplies recorded lengths")
local affinity = bl.param("affinity", true, "a session sends its id, and stays on one replica")%s

return bl.scenario({
  target = %s,
  dataset = %s,
  session = bl.replay(),
  load = {%s
  },
})
]]
local CONCURRENCY = '\nlocal concurrency = bl.param("concurrency", 1, "sessions alive at once")'

---@param args table
---@param flag string
---@param whole? boolean
---@return number?
local function number(args, flag, whole)
  local given = args[flag:gsub("-", "_")]
  local value = tonumber(given)
  if given and not (value and value > 0 and value < math.huge and not (whole and value % 1 ~= 0)) then
    errors.usage("--%s needs a %snumber above 0, not `%s`", flag, whole and "whole " or "", given)
  end
  return value
end

---@param args table
---@return table call of bl.datasets.agents
local function dataset(args)
  local path = installed.or_example(args.replay, args.replay)
  if not fs.stat(path) then errors.usage("there is no file or folder %s to replay", args.replay) end
  if args.max_think and not units.seconds(args.max_think) then
    errors.usage("--max-think needs a time such as 0, 500ms or 10s, not `%s`", args.max_think)
  end
  local fields = { body = args.body_field, time = args.time_field, session = args.session_field }
  return lua_source.call(
    "bl.datasets.agents",
    lua_source.fields({
      -- Absolute, since a scenario's paths start at its own folder, wherever it is saved. An example keeps its
      -- name, so that the run's result says that it stood in.
      { "path", path == args.replay and fs.absolute(path) or args.replay },
      { "format", args.trace_format },
      { "fields", next(fields) and fields or nil },
      { "block_tokens", number(args, "block-tokens", true) },
      { "speed", lua_source.code("speed") },
      { "scale", lua_source.code("scale") },
      { "max_think", args.max_think },
      { "max_context", number(args, "max-context", true) },
      { "keep_model", args.keep_model },
      { "part_way", args.part_way and lua_source.code("concurrency") or nil },
    })
  )
end

---@param args table
function M.refuse_stray_flags(args)
  for _, flag in ipairs(M.FLAGS) do
    if args[flag[1]:sub(3):gsub("-", "_")] then errors.usage("%s needs --replay PATH", flag[1]) end
  end
end

---@param args table
---@param varied table<string, boolean> the names that the command varies
---@param target LuaField[] from the other flags
---@return string source
function M.source(args, varied, target)
  for _, flag in ipairs({ "input", "output", "prompts", "preset" }) do
    if args[flag] then
      errors.usage("--%s cannot go with a replay, whose prompts are the recording's", flag)
    end
  end
  local by_rate = args.rate or varied.rate
  local closed = not by_rate and (args.concurrency or varied.concurrency)
  if args.part_way and not closed then errors.usage("--part-way needs --concurrency, and no --rate") end
  local load = {
    (varied.concurrency or varied.rate) and ('duration = "%s",'):format(STUDY_DURATION) or nil,
  }
  load[#load + 1] = closed and "concurrency = concurrency,"
    or not by_rate and "arrivals = bl.arrivals.trace(),"
    or nil
  load[#load + 1] = args.part_way and "warmup = { requests = concurrency, apart = true, primes = true },"
    or nil
  target[#target + 1] = { "session_header", args.session_header or "X-Session-ID" }
  target[#target + 1] = { "affinity", lua_source.code("affinity") }
  return SOURCE:format(
    closed and "a fixed number at once"
      or by_rate and "as they arrive at a rate"
      or "on the recording's clock",
    lua_source.value(number(args, "speed") or 1),
    lua_source.value(number(args, "scale") or 1),
    closed and CONCURRENCY or "",
    lua_source.value(lua_source.fields(target), "  ", 11),
    lua_source.value(dataset(args), "  ", 12),
    load[1] and "\n    " .. table.concat(load, "\n    ") or ""
  )
end

return M
