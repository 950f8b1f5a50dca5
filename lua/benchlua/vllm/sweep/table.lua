-- A sweep's summary.csv, laid out as pandas does it: a row number, and a column for each key of any run.
local csv = require("benchlua.report.export.csv")
local lists = require("benchlua.util.lists")
local settings = require("benchlua.vllm.sweep.settings")

---@param runs VllmObject[]
---@return string
return function(runs)
  local columns = lists.append({ "" }, lists.unique(lists.flatten(lists.pluck(runs, "keys"))))
  local lines = { csv.line(columns, #columns) }
  for number, run in ipairs(runs) do
    local cells = { number - 1 }
    for i = 2, #columns do
      local value = run:get(columns[i])
      cells[i] = type(value) == "number" and math.abs(value) < math.huge and value
        or value ~= nil and settings.text(run, columns[i])
        or nil
    end
    lines[number + 1] = csv.line(cells, #columns)
  end
  return table.concat(lines)
end
