-- --mock: starts the simulated server as a child, and stops it when the command ends.
local cleanup = require("benchlua.run.cleanup")
local errors = require("benchlua.util.errors")
local paths = require("benchlua.util.paths")
local process = require("benchlua.native.process")
local text = require("benchlua.util.text")

local STOP_S = 2

local mock = {}

---@type table<string, string> URLs by their flags; a study's points share one server, as they would a real one
local running = {}

---@param ... table<string, string|number|boolean>? flags by name, as in { ttft = "50ms" }; later ones win
---@return string url
function mock.start(...)
  local flags, arguments = {}, { "mock", "--port=0", "--exit-with-parent" }
  for i = 1, select("#", ...) do
    for name, value in pairs(select(i, ...) or {}) do
      flags[tostring(name):gsub("_", "-")] = name == "tokenizer" and i == 1 and paths.resolve(value) or value
    end
  end
  for _, name in ipairs(text.sorted_keys(flags)) do
    arguments[#arguments + 1] = ("--%s=%s"):format(name, tostring(flags[name]))
  end
  local key = table.concat(arguments, " ")
  if not running[key] then
    local child, why = process.start(arguments, { first_line = true })
    cleanup.add(function()
      running[key] = nil
      if child then child:stop(STOP_S) end
    end)
    running[key] = child and child.first_line:match("^listening on (%S+)")
      or errors.usage(
        "the mock did not start%s",
        why and ": " .. why or "; check `mock` in the scenario, and --mock-option"
      )
  end
  return running[key]
end

return mock
