-- The flags of every command that takes a scenario.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local lists = require("benchlua.util.lists")
local parsers = require("benchlua.cli.parser")
local replay = require("benchlua.cli.shortcut.replay")
local secrets = require("benchlua.util.secrets")
local shortcut = require("benchlua.cli.shortcut")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local options = {}

---@class CommandOptions: RunOptions
---@field mock? table<string, string> the flags of --mock-option, if --mock was given
---@field workers? integer
---@field shard_timeout? number how long shards wait for each other
---@field job? string the scheduler's name for this run
---@field one_machine? boolean all the shards are this process's workers
---@field repeats? integer
---@field same_prompts? boolean
---@field dry_run? boolean
---@field short_context? ShortContext if the lengths of prompts and replies may give way

---@param parser any
---@param without? table<string, boolean> flags that the command has no use for, such as { url = true }
function options.add(parser, without)
  local function if_used(flag)
    return not (without or {})[flag[1]:match("%-%-([%w-]+)")] and flag
  end
  local function group(title, flags)
    parsers.add(parser, title, lists.map(flags, if_used))
  end
  if not (without or {}).scenario then
    parser
      :argument("scenario", "A server's URL, or a Lua file that returns bl.scenario({ ... }).")
      :argname("URL|SCENARIO.lua")
      :args("?")
  end
  group("Target", {
    { "--url", "URL", "The server's base URL, or those of its replicas with commas between." },
    { "--backend", "NAME", "Its protocol: a name from `benchlua list`, or a .lua file." },
    { "--model", "NAME", "Default: the first that the server lists." },
    { "--tokenizer", "NAME", "A tokenizer.json, its folder, a hub name or none. Default: the model's." },
    { "--api-key", "KEY", "Default: the backend's variable, such as OPENAI_API_KEY." },
    { "--header -H", "'NAME: VALUE'", "Add a header to every request.", count = "*" },
    { "--insecure", false, "Accept any TLS certificate." },
    { "--wait-ready", "TIME", "Wait this long for a server that is starting." },
    {
      "--serve",
      "'COMMAND'",
      "Start the server to measure. {port} is a free port; {NAME} comes from --over or -p.",
    },
    { "--gpus", "N", "GPUs behind the server, for tokens/s per GPU." },
    { "--mock", false, "Measure the built-in simulated server." },
    { "--mock-option", "NAME=VALUE", "A flag of `benchlua mock`, such as ttft=50ms.", count = "*" },
    { "--scrape", "[NAME=]URL", "Also read this Prometheus endpoint.", count = "*" },
    { "--no-scrape", false, "Read no Prometheus endpoint." },
  })
  group("Prompts, without a scenario", {
    { "--input", "N", "Tokens in each prompt. Default: 256." },
    { "--output", "N", "Tokens in each reply. Default: 64." },
    { "--prompts", "FILE", "Send your own prompts, from CSV, JSON, JSON Lines or text." },
    { "--column", "NAME", "The column of that file that holds them." },
    { "--preset", "NAME", "A standard workload from `benchlua list presets`." },
    { "--emit-scenario", false, "Print the Lua scenario that these flags stand for, and send nothing." },
  })
  group("Recorded sessions", replay.FLAGS)
  group("Load", {
    { "--param -p", "NAME=VALUE", "Set a bl.param of the scenario.", count = "*" },
    { "--rate", "N", "Arrivals a second, or inf." },
    { "--concurrency", "N", "At most this many at once." },
    { "--requests", "N", "End after this many arrivals." },
    { "--duration", "TIME", "End arrivals after this long, such as 30s or 5m." },
    { "--seed", "N", "Fixes lengths, order and arrival times. Default: 0." },
    { "--salt", "TEXT", "Fixes made-up text and images. Default: a new one." },
    { "--repeat", "N", "Run N times, and give each figure an interval." },
    { "--same-prompts", false, "In a study, put no fresh prefix on a file's prompts." },
  })
  group("Results", {
    { "--slo", "LIMITS", "What a good request meets, such as ttft=500ms,tpot=50ms.", count = "*" },
    { "--threshold", "TEXT", "Exit 1 unless this holds, such as 'ttft.p99 < 800ms'.", count = "*" },
    { "--out", "DIR", "Default: results/TIME-NAME." },
    { "--keep", "all|none", "Which prompts and replies to keep. Default: the failed and the slowest." },
    { "--baseline", "DIR", "An earlier result, to compare with and for thresholds to name." },
    { "--strict", false, "Exit 4 if the run is INVALID, even without thresholds." },
    { "--dry-run", false, "Send nothing; print a JSON line for each measured request." },
    { "--trace-http", false, "Show the probe's exchange, and what the backend made of each frame." },
  })
  group("More cores and machines", {
    { "--workers", "N", "Split the load over N processes on this machine." },
    { "--shard", "I/N", "Be shard I (from 0) of N. Default: as Slurm or Kubernetes says." },
    { "--start-at", "UNIX_TIME", "Start the load at this time." },
    { "--shard-timeout", "TIME", "How long shards wait for each other before the start. Default: 5m." },
  })
end

---@param flag string
---@param given? string
---@return number?
local function positive_number(flag, given)
  local number = tonumber(given)
  if given and not (number and number > 0) then
    errors.usage("--%s needs a number above 0, not `%s`", flag, given)
  end
  return number
end

---@param flag string
---@param given? string
---@return number?
local function time(flag, given)
  local seconds = given and units.seconds(given)
  if given and not (seconds and seconds > 0) then
    errors.usage("--%s needs a time such as 30s, 5m or 1h30m, not `%s`", flag, given)
  end
  return seconds
end

---@param flag string
---@param list? string[]
---@param pattern string
---@param example string
---@return table<string, string>?
local function pairs_of(flag, list, pattern, example)
  local map = {}
  for _, given in ipairs(list or {}) do
    local name, value = given:match(pattern)
    -- What was typed is not repeated: it may be a key.
    if not name then errors.usage("%s needs a name and a value, as in %s %s", flag, flag, example) end
    map[name] = text.trim(value)
    secrets.add_headers({ [name] = map[name] })
  end
  return next(map) and map or nil
end

---A path on the command line starts at the current folder, not at the scenario's.
---@param given? string
---@return string?
local function from_here(given)
  return given and fs.stat(given) and fs.absolute(given) or given
end

---@param given? string
---@return { index: integer, count: integer }?
local function shard_of(given)
  if not given then return nil end
  local index, count = given:match("^(%d+)/(%d+)$")
  if not index or tonumber(index) >= tonumber(count) then
    errors.usage("--shard needs I/N with I from 0 to N - 1, such as 0/4, not `%s`", given)
  end
  return { index = tonumber(index), count = tonumber(count) }
end

---@param list? string[] such as { "ttft=500ms,tpot=50ms" }
---@return table<string, string|number>?
local function slo_of(list)
  local limits = {}
  for limit in table.concat(list or {}, ","):gmatch("[^,]+") do
    local name, value = limit:match("^%s*([%w_]+)%s*[=:]%s*(.-)%s*$")
    if not name then
      errors.usage(
        "--slo needs limits such as ttft=500ms,tpot=50ms, not `%s`; for a percentile, use --threshold",
        limit
      )
    elseif tonumber(value) and name:lower() ~= "rtf" then
      -- vLLM's --goodput counts milliseconds and a scenario counts seconds, so a bare number would be a guess.
      errors.usage("--slo %s needs a unit, as in %s=%sms", text.trim(limit), name, value)
    end
    limits[name:lower()] = tonumber(value) or value
  end
  return next(limits) and limits or nil
end

---Turns a flag with a list, such as --rate 5,10, into --over rate=5,10.
---@param args table
---@return boolean whether anything is varied
function options.take_lists(args)
  for _, name in ipairs({ "input", "output", "concurrency", "rate" }) do
    if args[name] and args[name]:find(",") then
      if args[name]:find(",0%d") then
        errors.usage("--%s %s would be a list: write a number without commas", name, args[name])
      end
      table.insert(args.over, name .. "=" .. args[name])
      args[name] = nil
    end
  end
  return args.over[1] ~= nil
end

---Also settles `args.scenario`: without a file, it comes to name a scenario that is written from the flags.
---@param args table
---@param wish? ScenarioWish
---@return Overrides overrides
---@return CommandOptions options
function options.read(args, wish)
  shortcut.take_url(args)
  secrets.add(args.api_key)
  if args.url then secrets.add_url(args.url) end
  local overrides = {
    params = pairs_of("-p", args.param, "^([^=]+)=(.*)$", "context=4096"),
    url = args.url,
    backend = args.backend and args.backend:find("%.lua$") and fs.absolute(args.backend) or args.backend,
    model = args.model,
    tokenizer = from_here(args.tokenizer),
    api_key = args.api_key,
    insecure = args.insecure,
    headers = pairs_of("--header", args.header, "^%s*([^:=%s]+)%s*[:=](.*)$", "'X-Team: blue'"),
    rate = positive_number("rate", args.rate),
    concurrency = parsers.whole_number("concurrency", args.concurrency, 1),
    requests = parsers.whole_number("requests", args.requests, 1),
    duration = time("duration", args.duration),
    scrape = not args.no_scrape and args.scrape,
    slo = slo_of(args.slo),
    thresholds = args.threshold,
    gpus = positive_number("gpus", args.gpus),
    server = args.serve and { command = args.serve },
  }
  for _, name in ipairs({ "input", "output" }) do
    if parsers.whole_number(name, args[name], 1) then
      overrides.params = tables.merge(overrides.params or {}, { [name] = args[name] })
    end
  end
  local mock_flags = pairs_of("--mock-option", args.mock_option, "^%-*([^=]+)=(.*)$", "ttft=50ms")
  if args.keep and args.keep ~= "all" and args.keep ~= "none" then
    errors.usage(
      "--keep takes all or none, not `%s`; without it, the failed and the slowest are kept",
      args.keep
    )
  end
  if args.mock and args.url then errors.usage("--mock and --url name two servers: give one") end
  if args.mock and args.serve then errors.usage("--mock and --serve name two servers: give one") end
  if mock_flags and not args.mock then errors.usage("--mock-option needs --mock") end
  local lengths_are_ours = shortcut.settle(args, overrides, wish or {})
  local shard, job = shard_of(args.shard), nil
  if not shard then
    shard, job = require("benchlua.cli.scheduler").shard()
  end
  return overrides,
    {
      command = args.command,
      mock = args.mock and (mock_flags or {}),
      out = args.out,
      short_context = lengths_are_ours and require("benchlua.run.short_context").new() or nil,
      seed = parsers.whole_number("seed", args.seed, 0),
      salt = args.salt,
      strict = args.strict,
      keep = args.keep,
      baseline = args.baseline,
      wait_ready = time("wait-ready", args.wait_ready),
      trace_http = args.trace_http,
      dry_run = args.dry_run,
      quiet = args.quiet,
      repeats = parsers.whole_number("repeat", args["repeat"], 1),
      same_prompts = args.same_prompts,
      workers = parsers.whole_number("workers", args.workers, 1),
      shard = shard,
      job = job,
      shard_timeout = time("shard-timeout", args.shard_timeout),
      start_at = positive_number("start-at", args.start_at),
    }
end

return options
