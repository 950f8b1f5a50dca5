-- Picks the command, and turns what it raises into a message and an exit code.
local cleanup = require("benchlua.run.cleanup")
local commands = require("benchlua.cli.commands")
local errors = require("benchlua.util.errors")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local main = {}

---@return string
local function help()
  local lines = { "benchlua: a load generator for LLM servers", "", "Usage: benchlua COMMAND [OPTIONS]", "" }
  for _, command in ipairs(commands) do
    lines[#lines + 1] = ("  %-12s%s"):format(command.name, command.summary)
  end
  return table.concat(lines, "\n")
    .. "\n\n`benchlua COMMAND --help` lists a command's options; `benchlua --version` names this build."
    .. "\nA first run: benchlua run http://localhost:8000 (or --mock, with no server)\n"
end

---@param argv string[]
---@return integer exit_code
local function dispatch(argv)
  local name, rest = argv[1], { unpack(argv, 2) }
  if name == "--version" or name == "-V" then
    pcall(require("benchlua.native.libcurl").load)
    local versions = system.versions()
    log.out(("benchlua %s (%s, libcurl %s)\n"):format(versions.benchlua, versions.luajit, versions.libcurl))
    return 0
  elseif name == "--worker" then
    return require("benchlua.run.shards.worker").main()
  elseif name == nil then
    io.stderr:write(help())
    return errors.EXIT.usage
  elseif name == "--help" or name == "-h" or name == "help" then
    log.out(help())
    return 0
  end
  local names = lists.pluck(commands, "name")
  if lists.contains(names, name) then
    local command = require("benchlua.cli." .. name)
    local args = command.parser and command.parser:parse(rest) or rest
    args.command = { "benchlua", unpack(argv) }
    return command.main(args)
  end
  local hint = (name:find("%.lua$") or name:find("^[^@?]*:[/%d][^@?]*$"))
    and ("did you mean `benchlua run %s`?"):format(name)
  return errors.usage("unknown command `%s`; %s", name, hint or text.suggest(name, names)) --[[@as integer]]
end

---@param argv string[]
---@return integer exit_code
function main.main(argv)
  -- No collection while the modules load: the first comes at a few megabytes.
  collectgarbage("setpause", 3000)
  collectgarbage()
  collectgarbage("setpause", 200)
  local ok, result = pcall(cleanup.within, dispatch, argv)
  if not ok then
    local failure = errors.explain(result)
    log.error(failure.message)
    result = failure.code
  end
  if log.report_lost_output() then result = errors.EXIT.write end
  return system.interrupted() and errors.EXIT.interrupted or result or 0
end

return main
