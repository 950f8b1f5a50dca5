local argparse = require("argparse")
local errors = require("benchlua.util.errors")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")

local parser = {}

---An argparse parser whose errors are ours.
---@param name string the command, without "benchlua "
---@param description string
---@return any
function parser.new(name, description)
  local command = "benchlua " .. name
  local made = argparse(command, description):help_max_width(100):usage_max_width(100)
  made.error = function(_, message)
    errors.usage("%s\nSee `%s --help`.", message, command)
  end
  made:add_help({
    action = function()
      log.out(made:get_help() .. "\n")
      os.exit(log.report_lost_output() and errors.EXIT.write or errors.EXIT.ok)
    end,
  })
  return made
end

---Its named fields are argparse's, such as `count = "*"`.
---@alias CommandFlag { [1]: string, [2]: string|false, [3]: string, [string]: any } name, placeholder, help

---@param made any a parser
---@param title string|false of their group in the help
---@param ... CommandFlag[]|nil|false
function parser.add(made, title, ...)
  local elements = lists.map(lists.append({}, ...), function(flag)
    local element = flag[2] and made:option(flag[1], flag[3]):argname(flag[2]) or made:flag(flag[1], flag[3])
    return element(flag)
  end)
  if title and elements[1] then made:group(title, unpack(elements)) end
end

---@param flag string
---@param given? string
---@param least integer
---@return integer?
function parser.whole_number(flag, given, least)
  local number = tonumber(given)
  if given and not (number and number % 1 == 0 and number >= least and number < 2 ^ 53) then
    errors.usage("--%s needs a whole number of %d or more, not `%s`", flag, least, given)
  end
  return number
end

return parser
