-- `benchlua bench serve|latency|throughput|sweep`: vLLM's command lines.
local commands = require("benchlua.vllm.flags.commands")
local errors = require("benchlua.util.errors")
local help = require("benchlua.cli.bench_help")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local parse = require("benchlua.vllm.flags.parse")
local parsers = require("benchlua.cli.parser")
local sweep = require("benchlua.cli.bench_sweep")
local text = require("benchlua.util.text")

local M = {}

---@param name string
---@return VllmCommand
local function command_named(name)
  local command = lists.where(commands, "name", name)[1]
  if command then return command end
  if name:find("^%-") then
    errors.usage("name a command first, as in `benchlua bench serve %s ...`", name:match("^[^=]*"))
  end
  local hint = text.suggest(name, lists.pluck(commands, "name"))
  return errors.usage("`bench` has no command `%s`; %s", name, hint)
end

---@return string
local function overview()
  local parser = parsers.new("bench", "Stand in for `vllm bench`: the same flags, table and result files.")
  parser:usage("Usage: benchlua bench COMMAND [OPTIONS]"):epilog("Each command has its own --help.")
  for _, command in ipairs(commands) do
    parser:command(command.name):summary(command.summary)
  end
  parser:command("sweep"):summary(sweep.SUMMARY)
  return parser:get_help() .. "\n"
end

---@param argv table the bare words, since vLLM's syntax is read by vllm.flags.parse
---@return integer exit_code
function M.main(argv)
  if argv[1] == "--help" or argv[1] == "-h" then
    log.out(overview())
    return 0
  elseif not argv[1] then
    io.stderr:write(overview())
    return errors.EXIT.usage
  end
  if argv[1] == "sweep" then return sweep.main({ unpack(argv, 2) }) end
  local command, words = command_named(argv[1]), { unpack(argv, 2) }
  for _, word in ipairs(words) do
    if word == "--help" or word == "-h" or word:find("^%-%-help=") then
      log.out(help(command, word:match("=(.*)")))
      return 0
    end
  end
  local args = parse.parse(command, words)
  args.command = argv.command
  return require("benchlua.vllm.commands." .. command.name)(args)
end

return M
