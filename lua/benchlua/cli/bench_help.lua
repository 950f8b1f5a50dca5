-- The help of the `bench` commands, laid out by argparse as that of every other command is.
local lists = require("benchlua.util.lists")
local parser = require("benchlua.cli.parser")

local PLACEHOLDERS = {
  integer = "N",
  number = "X",
  json = "JSON",
  pair = "KEY=VALUE",
  objective = "METRIC:MS",
  names = "A,B",
  numbers = "X,Y",
  range_ratio = "RATIO",
}

local ENGINE_NOTE = "vLLM's engine flags (--tensor-parallel-size, --dtype, ...) are accepted and do nothing: "
  .. "give them to the server.\n"
local SYNTAX_NOTE = "As in vLLM, _ may stand for -, a unique start for a name, and --extra-body.a.b 1 sets one key. "
  .. "--help=WORD shows the flags that mention WORD."

---@param flag VllmFlag
---@return CommandFlag
local function as_shown(flag)
  local name, kind = "--" .. flag[1], flag[2]
  local description = flag[3]
    .. (flag.choices and (" One of: %s."):format(table.concat(flag.choices, ", ")) or "")
    .. (flag.default and " Default: " .. flag.default or "")
  if kind == "switch" or kind == "toggle" then
    return { kind == "toggle" and ("%s --no-%s"):format(name, flag[1]) or name, false, description }
  end
  return { name, PLACEHOLDERS[kind] or "TEXT", description, args = flag.many or 1 }
end

---@param command VllmCommand
---@param word? string show only the flags whose name or group holds it
---@return string
return function(command, word)
  word = word ~= "all" and word and word:lower():gsub("_", "-") or ""
  local made = parser.new("bench " .. command.name, command.summary):add_help(false)
  made:usage(("Usage: benchlua bench %s [OPTIONS]"):format(command.name))
  made:epilog((command.engine and ENGINE_NOTE or "") .. SYNTAX_NOTE)
  for _, group in ipairs(command.groups) do
    local shown = lists.map(group, function(flag)
      return (group.title:lower():gsub("_", "-") .. " " .. flag[1]):find(word, 1, true) and as_shown(flag)
    end)
    parser.add(made, group.title, shown)
  end
  return made:get_help() .. "\n"
end
