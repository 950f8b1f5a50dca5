-- The first rows of a hub dataset, through the dataset viewer's API (/splits and /rows), kept page by page in
-- the user's cache.
local bl = require("benchlua")
local download = require("benchlua.net.download")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local hash = require("benchlua.native.hash")
local hub = require("benchlua.net.hub")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local M = {}

local PAGE_ROWS = 100 -- the most that the API gives
local PROGRESS_S = 3
local USUAL_SPLITS = { "train", "test", "validation" }

---@class HubChoice
---@field name string
---@field subset? string
---@field split? string
---@field max_rows? integer default: all

local escaped = text.escape_url

---@param choice HubChoice
---@param ... string
---@return string
local function cache_path(choice, ...)
  return fs.absolute(paths.cache("datasets", "hub", escaped(choice.name), ...))
end

---@param path string
---@param content string
local function keep(path, content)
  local written, why = fs.mkdirs(paths.dirname(path))
  if written then
    written, why = fs.write(path, content)
  end
  if not written then errors.usage("%s: %s; set XDG_CACHE_HOME to a writable folder", path, why) end
end

---@param choice HubChoice
---@param route string
---@param list string the field of the answer that must be a list
---@return table
local function ask(choice, route, list)
  local response, why = download.get({ url = hub.rows_api() .. route, timeout = 120 })
  if not response then
    local message = "%s: cannot fetch it from %s: %s; export the rows and use bl.datasets.file"
    return errors.usage(message, choice.name, hub.rows_api(), why)
  end
  local answer = json.decode(response.body)
  answer = type(answer) == "table" and answer or {}
  if response.status == 200 and type(answer[list]) == "table" then return answer end
  return errors.usage(
    "%s: the hub's rows API answered HTTP %d: %s; %s",
    choice.name,
    response.status,
    text.clip(tostring(answer.error or response.body), 300),
    hub.hint(response.status) or "try again later, or export the rows and use bl.datasets.file"
  )
end

---@param path string
---@param produce fun(): table
---@return table
local function remembered(path, produce)
  local value = json.decode(fs.read(path) or "")
  if type(value) == "table" then return value end
  value = produce()
  keep(path, json.encode(value))
  return value
end

---@param choice HubChoice
---@param field "subset"|"split"
---@param present table<string, any>
---@param usual string[]
---@return string
local function choose(choice, field, present, usual)
  local names, asked = text.sorted_keys(present), choice[field]
  for _, name in ipairs(asked and { asked } or #names == 1 and names or usual) do
    if present[name] then return name end
  end
  local problem = asked and ("has no %s `%s`"):format(field, asked) or ("needs a `%s`"):format(field)
  return errors.usage("%s %s; it has: %s", choice.name, problem, text.clip(table.concat(names, ", "), 600))
end

---@param choice HubChoice
---@return string subset
---@return string split
local function resolve(choice)
  local listing = remembered(cache_path(choice, "splits.json"), function()
    local answer = ask(choice, "/splits?dataset=" .. escaped(choice.name), "splits")
    if not answer.splits[1] then
      errors.usage("%s: the hub has no rows ready for it; try again later", choice.name)
    end
    return answer.splits
  end)
  local subsets = {}
  for _, entry in ipairs(listing) do
    if type(entry) == "table" and type(entry.config) == "string" and type(entry.split) == "string" then
      subsets[entry.config] = subsets[entry.config] or {}
      subsets[entry.config][entry.split] = true
    end
  end
  local subset = choose(choice, "subset", subsets, { "default", "main" })
  return subset, choose(choice, "split", subsets[subset], USUAL_SPLITS)
end

--- The API gives images and audio as links that expire, so they become files in the cache.
---@param cell any
---@param choice HubChoice
---@return any
local function with_local_media(cell, choice)
  if type(cell) ~= "table" then return cell end
  if type(cell.src) == "string" and cell.src:find("^https?://") and (cell.width or cell.type) then
    local path = cache_path(choice, "media", hash.hex(hash.sha256(cell.src:match("^[^?]*"))):sub(1, 32))
    local why = not fs.stat(path) and download.save(cell.src, path)
    if why then errors.usage("%s: cannot download an image or audio file of it: %s", choice.name, why) end
    return path
  end
  -- Audio comes as one recording in several encodings.
  if type(cell[1]) == "table" and cell[1].src and cell[1].type then
    return with_local_media(cell[1], choice)
  end
  for i, element in ipairs(cell) do
    cell[i] = with_local_media(element, choice)
  end
  return cell
end

---@param choice HubChoice
---@param subset string
---@param split string
---@param offset integer
---@return { total: integer, lines: string[] }
local function fetch_page(choice, subset, split, offset)
  local route = "/rows?dataset=%s&config=%s&split=%s&offset=%d&length=%d"
  local answer = ask(
    choice,
    route:format(escaped(choice.name), escaped(subset), escaped(split), offset, PAGE_ROWS),
    "rows"
  )
  local lines = json.array()
  for i, entry in ipairs(answer.rows) do
    local row = type(entry) == "table" and entry.row --[[@as any]]
    if type(row) ~= "table" then
      errors.usage("%s: the hub sent row %d without content", choice.name, offset + i)
    end
    for name, cell in pairs(row) do
      row[name] = with_local_media(cell, choice)
    end
    local cut = entry.truncated_cells
    row.truncated_cells = type(cut) == "table" and cut[1] and cut or nil
    lines[i] = json.encode(row)
  end
  return { total = tonumber(answer.num_rows_total), lines = lines }
end

--- A row that the hub cut short has the field `truncated_cells`. Images and audio are paths of files.
---@param choice HubChoice
---@return bl.Rows
function M.open(choice)
  local subset, split = resolve(choice)
  local stem = escaped(subset) .. "+" .. escaped(split)
  local path = cache_path(choice, ("%s-first-%s.jsonl"):format(stem, choice.max_rows or "all"))
  if fs.stat(path) then return bl.rows(path) end
  log.note(
    "fetching rows of %s (subset %s, split %s) into %s",
    choice.name,
    subset,
    split,
    paths.dirname(path)
  )
  local lines, wanted, noted_at = {}, choice.max_rows or math.huge, system.now()
  while #lines < wanted do
    local page = remembered(cache_path(choice, "pages", ("%s-%d.json"):format(stem, #lines)), function()
      return fetch_page(choice, subset, split, #lines)
    end)
    wanted = page.lines[1] and math.min(wanted, page.total or wanted) or #lines
    lists.append(lines, lists.first(page.lines, wanted - #lines))
    if system.now() - noted_at > PROGRESS_S then
      noted_at = system.now()
      log.note("%s: %s of %s rows", choice.name, text.thousands(#lines), text.thousands(wanted))
    end
  end
  keep(path, table.concat(lines, "\n") .. "\n")
  return bl.rows(path)
end

return M
