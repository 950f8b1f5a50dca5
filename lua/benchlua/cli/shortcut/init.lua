-- Without a scenario file, a command writes one: a preset, with the flags filled in. That text is what runs, and
-- what --emit-scenario prints.
local describe = require("benchlua.results.describe")
local drafts = require("benchlua.cli.shortcut.draft")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local installed = require("benchlua.api.installed")
local log = require("benchlua.util.log")
local lua_source = require("benchlua.util.lua_source")
local presets = require("benchlua.cli.shortcut.presets")
local replay = require("benchlua.cli.shortcut.replay")
local scenario_file = require("benchlua.run.scenario_file")
local secrets = require("benchlua.util.secrets")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

---What a command asks of the scenario that is written for it.
---@class ScenarioWish
---@field source? string its own, in place of a preset; cli.shortcut.draft says how it must be laid out
---@field name? string of that scenario
---@field varies? string a name that it varies without --over, such as "rate"
---@field needs_no_server? boolean it names the servers itself

local M = {}

local ADDRESSES = { "://", "^[^/]+:[%d{]", "^localhost%f[/%z]", "^%d+%.%d+%.%d+%.%d+", "^[%w.-]+%.%a+/v%d" }
-- A URL that ends in one of these routes tells its protocol. Any other is taken for OpenAI's chat.
local BACKENDS = {
  ["/v1/completions"] = "openai",
  ["/v1/embeddings"] = "openai-embeddings",
  ["/v1/responses"] = "openai-responses",
  ["/v1/messages"] = "anthropic",
  ["/v1/realtime"] = "openai-realtime",
  ["/v1/audio/speech"] = "openai-speech",
  ["/v1/images/generations"] = "openai-images",
}
local PACES = { "concurrency", "rate" }
local OTHER_PACE_DURATION = "20s"

---Moves a URL that stands in the scenario's place to `args.url`.
---@param args table
function M.take_url(args)
  local given, is_url = args.scenario, false
  if not given or given:find("%.lua$") or fs.stat(given) then return end
  for _, pattern in ipairs(ADDRESSES) do
    is_url = is_url or given:find(pattern) ~= nil
  end
  if not is_url then return end
  if args.url then errors.usage("a URL and --url name two servers: give one") end
  args.url, args.scenario = given, nil
end

---@param args table
---@param wish ScenarioWish
---@return table<string, boolean> names that the command varies
local function varied_names(args, wish)
  local names = { [wish.varies or ""] = true }
  for _, written in ipairs(type(args.over) == "table" and args.over or { args.over }) do
    names[written:match("^%s*([^=%s]*)")] = true
  end
  return names
end

---Keys stay out of the text. They reach the run as the flags' overrides.
---@param overrides Overrides
---@return LuaField[]
local function target_fields(overrides)
  local url, headers = overrides.url, {}
  for name, value in pairs(overrides.headers or {}) do
    headers[name] = not secrets.is_secret_name(name) and value or nil
  end
  return {
    { "url", url and secrets.redact(url) },
    { "backend", overrides.backend or url and BACKENDS[url:match("(/v1/[%a/]-)/*%f[?%z]")] },
    { "model", overrides.model },
    { "tokenizer", overrides.tokenizer },
    { "insecure", overrides.insecure },
    { "headers", next(headers) and headers or nil },
  }
end

---@param draft Draft
---@param args table
---@param varied table<string, boolean>
local function fill_prompts(draft, args, varied)
  if args.column and not args.prompts then errors.usage("--column needs --prompts FILE") end
  if not args.prompts then return end
  if args.input or varied.input then
    errors.usage("--input sets the length of made-up prompts, so it cannot go with --prompts")
  end
  if not (args.prompts:find("://") or fs.stat(installed.resolve(args.prompts))) then
    errors.usage("--prompts: there is no file %s", args.prompts)
  end
  local limited = args.output or varied.output
  local options = lua_source.fields({
    { "path", args.prompts },
    { "column", args.column },
    { "output_tokens", limited and lua_source.code("output") or nil },
  })
  draft:set("dataset", lua_source.call("bl.datasets.file", options))
  draft:drop_parameter("input")
  if not limited then draft:drop_parameter("output") end
end

---A preset's load follows one parameter, `concurrency` or `rate`. Given only the other, it has a plain load.
---@param draft Draft
---@param overrides Overrides
---@param varied table<string, boolean>
local function fill_load(draft, overrides, varied)
  for i, pace in ipairs(PACES) do
    local other = PACES[3 - i]
    if
      draft:parameter(pace)
      and (overrides[other] or varied[other])
      and not (overrides[pace] or varied[pace])
    then
      draft:drop_parameter(pace)
      draft:set("load", lua_source.code(('{\n  duration = "%s",\n}'):format(OTHER_PACE_DURATION)))
    end
  end
  if not draft:mentions("\n  load = {\n") then return end
  if overrides.requests or overrides.duration then
    draft:set("load.duration", overrides.duration)
    draft:set("load.requests", overrides.requests)
  end
  for _, pace in ipairs(PACES) do
    if overrides[pace] and draft:parameter(pace) then
      draft:set_default(pace, overrides[pace])
    elseif overrides[pace] then
      draft:set("load." .. pace, overrides[pace])
    end
  end
end

---@param draft Draft
---@param params table<string, string>
local function fill_parameters(draft, params)
  for name, value in pairs(params) do
    local default = not secrets.is_secret_name(name) and draft:parameter(name)
    if default and default:find('^"') then
      draft:set_default(name, value)
    elseif default == "true" or default == "false" then
      draft:set_default(name, text.boolean(value) or false)
    elseif default and tonumber(value) then
      draft:set_default(name, tonumber(value))
    end
  end
end

---These replace the preset's own, so they are no overrides any more.
---@param draft Draft
---@param overrides Overrides
local function fill_fields(draft, overrides)
  for _, name in ipairs({ "slo", "thresholds", "gpus", "server" }) do
    local value = overrides[name]
    if value and (type(value) ~= "table" or next(value)) then draft:set(name, value) end
    overrides[name] = nil
  end
end

---Makes `args.scenario` name a scenario, by writing one if no file was given.
---@param args table
---@param overrides Overrides loses what the text now holds and would otherwise count twice
---@param wish ScenarioWish
---@return boolean? lengths_are_ours those of the default preset, which the user did not choose
function M.settle(args, overrides, wish)
  for _, flag in ipairs(args.scenario and { "prompts", "column", "preset", "replay", "emit_scenario" } or {}) do
    if args[flag] then
      errors.usage(
        "--%s is for a run without a scenario file: give a URL in place of %s",
        flag:gsub("_", "-"),
        args.scenario
      )
    end
  end
  if not args.replay then replay.refuse_stray_flags(args) end
  local varied = varied_names(args, wish)
  if varied.url and (args.mock or args.serve) and not args.scenario then
    errors.usage("--over url names the servers, so it cannot go with --%s", args.mock and "mock" or "serve")
  end
  if args.scenario then return end
  if
    not (
      args.url
      or args.mock
      or args.serve
      or varied.url
      or wish.needs_no_server
      or args.emit_scenario
      or args.dry_run
    )
  then
    errors.usage(
      "name a server or a scenario: a URL such as http://localhost:8000, a .lua file, --mock or --serve"
    )
  end
  if args.replay then
    wish = { name = "replay", source = replay.source(args, varied, target_fields(overrides)) }
  end
  local name = not args.preset and wish.name or args.preset or presets.DEFAULT
  local draft = drafts.new(not args.preset and wish.source or presets.source(name))
  local target = lua_source.fields(target_fields(overrides))
  if target[1] and not draft:mentions("\n  target = ") then draft:set("target", target, true) end
  fill_prompts(draft, args, varied)
  fill_load(draft, overrides, varied)
  fill_parameters(draft, overrides.params or {})
  fill_fields(draft, overrides)
  args.scenario = scenario_file.provide(name, draft:source())
  if args.emit_scenario then
    scenario_file.parameters(args.scenario, overrides)
    local shown = describe.source(draft:source())
    if overrides.api_key or shown:find(secrets.MASK, 1, true) then
      log.note("keys are not printed: give them to the scenario by a flag, or by os.getenv")
    end
    log.out(shown)
    os.exit(log.report_lost_output() and errors.EXIT.write or errors.EXIT.ok)
  end
  local given = tables.merge(varied, overrides.params or {})
  return name == presets.DEFAULT and not (args.preset or args.prompts or given.input or given.output)
end

return M
