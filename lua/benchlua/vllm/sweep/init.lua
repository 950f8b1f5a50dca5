-- `benchlua bench sweep serve`: `bench serve` for each pair of a server's and a benchmark's setting, in vLLM's folders.
local SERVE = require("benchlua.vllm.flags.commands")[1]
local bench_serve = require("benchlua.vllm.commands.serve")
local cleanup = require("benchlua.run.cleanup")
local errors = require("benchlua.util.errors")
local files = require("benchlua.vllm.output.files")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local log = require("benchlua.util.log")
local parse = require("benchlua.vllm.flags.parse")
local paths = require("benchlua.util.paths")
local python = require("benchlua.vllm.output.python")
local secrets = require("benchlua.util.secrets")
local servers = require("benchlua.vllm.sweep.server")
local settings = require("benchlua.vllm.sweep.settings")
local shell = require("benchlua.util.shell")
local system = require("benchlua.native.system")
local to_csv = require("benchlua.vllm.sweep.table")

local WARM_UP = -1

---@class SweepPair
---@field serve VllmObject
---@field bench VllmObject
---@field server SweepServer
---@field dir string

---@param args table
---@param pair SweepPair
---@param bench VllmObject the pair's setting, or its warm-up's
---@param path string
---@return string[] words for `bench serve`
local function bench_words(args, pair, bench, path)
  local words, has_address = settings.apply(bench, args.bench_flags), nil
  for _, word in ipairs(words) do
    has_address = has_address
      or word:find("^%-%-base[-_]url")
      or word:find("^%-%-port")
      or word:find("^%-%-host")
  end
  local added = python.object():set("percentile-metrics", "ttft,tpot,itl,e2el"):set("save-result", true)
  added:set("result-dir", paths.dirname(path)):set("result-filename", paths.basename(path))
  -- vLLM would send to port 8000, whatever listens there.
  return settings.apply(has_address and added or added:set("base-url", pair.server.url), words)
end

---@param args table
---@param pair SweepPair
---@param words string[]
---@param path string
local function benchmark(args, pair, words, path)
  local flags = parse.parse(SERVE, words)
  flags.command = args.command
  local ok, result = pcall(cleanup.within, function()
    files.prepare(path)
    return pair.server:start() or bench_serve(flags)
  end)
  system.raise_if_interrupted()
  local saved = ok and result == 0 and json.decode(fs.read(path) or "")
  pair.server:examine(files.beside(path, ".server.log"), not saved or saved.failed > 0)
  if not ok then error(result, 0) end
  pair.server:reset_caches()
  if not saved then errors.raise(result, "the run of %s did not finish", path) end
end

---@param args table
---@param pair SweepPair
---@param number integer from 0, or WARM_UP
---@return VllmObject? result nil if the run failed and the sweep goes on
local function make_run(args, pair, number)
  local bench = python.object():extend(pair.bench)
  if number == WARM_UP then bench:set("num_prompts", args.warmup_num_prompts) end
  local path = paths.join(pair.dir, number == WARM_UP and "warmup.json" or ("run=%d.json"):format(number))
  local words, is_new = bench_words(args, pair, bench, path), not fs.stat(path)
  if args.dry_run then
    log.out(secrets.redact("  benchlua bench serve " .. shell.join(words)) .. "\n")
    return nil
  end
  log.note("%s%s", path, is_new and "" or " (made earlier)")
  if is_new then
    local ok, raised = xpcall(benchmark, errors.explain, args, pair, words, path)
    if not ok then
      local failure = errors.explain(raised)
      os.remove(path)
      if system.interrupted() or not args.continue_on_error then error(failure, 0) end
      log.warn("%s", failure.message)
      local note = python
        .object()
        :set("run_number", number)
        :set("error_type", "RuntimeError")
        :set("error", failure.message)
      note:set("serve_overrides", pair.serve):set("bench_overrides", bench)
      return files.write_json(files.beside(path, ".failure.json"), note, { indented = true })
    end
  end
  local result = python.load(fs.read(path) or "")
    or errors.usage("%s is damaged: remove it, and --resume", path)
  result:set("run_number", number):extend(pair.serve):extend(bench)
  if is_new then files.write_json(path, result, { indented = true }) end
  return result
end

---@param args table
---@param serve VllmObject
---@param bench VllmObject
---@return boolean
local function is_linked(args, serve, bench)
  for _, link in ipairs(args.link_vars) do
    local own, other = serve.values[link[1]], bench.values[link[2]]
    if own == nil or other == nil or json.encode(own) ~= json.encode(other) then return false end
  end
  return true
end

---Every benchmark's flags are checked here, so that none is refused hours into the sweep.
---@param args table
---@param dir string
---@return SweepPair[]
local function plan(args, dir)
  local list, taken, benches = {}, {}, settings.read(args.bench_params)
  for _, serve in ipairs(settings.read(args.serve_params)) do
    local server = servers.new(settings.apply(serve, args.serve_cmd), args)
    for _, bench in ipairs(benches) do
      local parts = { settings.name(serve) and "SERVE--" .. settings.name(serve) }
      parts[#parts + 1] = settings.name(bench) and "BENCH--" .. settings.name(bench)
      local name =
        secrets.redact(table.concat(parts, "-")):gsub("/", "_"):gsub("%.%.", "__"):gsub("['\"]+$", "")
      if is_linked(args, serve, bench) then
        if taken[name] then
          errors.usage("two settings are named %s: give each its own _benchmark_name", name)
        end
        taken[name], list[#list + 1] =
          true, { serve = serve, bench = bench, server = server, dir = paths.join(dir, name) }
        parse.parse(SERVE, bench_words(args, list[#list], bench, "run.json"))
      end
    end
  end
  if not list[1] then
    errors.usage("--link-vars leaves no pair of settings: each needs both keys, with equal values")
  end
  return list
end

---@param args table
---@return integer exit_code
return function(args)
  local dir = paths.join(args.output_dir, args.experiment_name or os.date("%Y%m%d_%H%M%S") --[[@as string]])
  if args.resume and not fs.stat(dir) then
    errors.usage("there is no %s to resume: name the experiment with -e", dir)
  end
  if not args.resume and fs.stat(dir) then
    errors.usage("%s exists: add --resume, or name another with -e", dir)
  end
  local all, server = {}, nil ---@type VllmObject[], SweepServer?
  cleanup.add(function()
    if server then server:stop() end
  end)
  for _, pair in ipairs(plan(args, dir)) do
    if server and server ~= pair.server then server:stop() end
    if args.dry_run and server ~= pair.server then
      log.out(secrets.redact(shell.join(pair.server.words)) .. "\n")
    end
    server = pair.server
    local results = {}
    for number = args.warmup_num_prompts > 0 and WARM_UP or 0, args.num_runs - 1 do
      local result = make_run(args, pair, number)
      if result and number ~= WARM_UP then
        results[#results + 1], all[#all + 1] = result, result
      end
    end
    if results[1] then
      files.write_json(paths.join(pair.dir, "summary.json"), results, { indented = true })
    end
  end
  if args.dry_run then return 0 end
  if not all[1] then errors.raise(errors.EXIT.probe, "no run succeeded; %s holds the reasons", dir) end
  files.write(paths.join(dir, "summary.csv"), to_csv(all))
  log.note("results: %s", dir)
  return 0
end
