-- Where a dataset's rows come from: a path, a URL or the name of a public set.
local bl = require("benchlua")
local download = require("benchlua.net.download")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local installed = require("benchlua.api.installed")
local public_sets = require("benchlua.datasets.shared.public_sets")
local text = require("benchlua.util.text")

local M = {}

M.FIELDS = {
  path = "string",
  name = "string",
  format = { type = "string", one_of = { "json", "jsonl", "csv", "text" } },
  encoding = "string",
  delimiter = "string",
  header_line = { type = "integer", min = 1, max = 50 },
}

---@param path string relative to the scenario's folder
---@return string
function M.absolute(path)
  return fs.absolute(installed.resolve(path))
end

--- Checks the options now, and leaves reading or downloading until the dataset is used.
---@param options table
---@param named table<string, string> the public sets that suit this dataset
---@param what string
---@return fun(expect: string[]?): bl.Rows
function M.opener(options, named, what)
  local names = text.sorted_keys(named)
  if (options.path == nil) == (options.name == nil) then
    errors.misuse(
      "%s: give either `path`, or the `name` of a public set: %s",
      what,
      table.concat(names, ", ")
    )
  end
  if options.name and not named[options.name] then
    errors.misuse(
      "%s: no public set is named `%s`; %s",
      what,
      options.name,
      text.suggest(options.name, names)
    )
  end
  local path = options.path and not options.path:find("^https?://") and M.absolute(options.path)
  if path and not fs.stat(path) then
    local hint = named[options.path]
      and ('to download the public set, write name = "%s"'):format(options.path)
    errors.misuse(
      "%s: there is no file %s; %s",
      what,
      path,
      hint or "a relative path starts at the scenario's folder"
    )
  end
  return function(expect)
    return bl.rows(
      path or fs.absolute(options.name and public_sets.path(options.name) or download.url(options.path)),
      {
        format = options.format,
        encoding = options.encoding,
        delimiter = options.delimiter,
        header_line = options.header_line,
        expect = expect,
      }
    )
  end
end

return M
