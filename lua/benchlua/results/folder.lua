-- Chooses the folder of a run or a study. Earlier results are never overwritten.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local paths = require("benchlua.util.paths")

local folder = {}

folder.RUN_FILES =
  { "run.json", "requests.jsonl", "events.jsonl", "summary.json", "report.html", "exchanges.jsonl" }

---@param dir string
---@return boolean
function folder.holds_results(dir)
  for _, name in ipairs({ "study.json", unpack(folder.RUN_FILES) }) do
    if fs.stat(paths.join(dir, name)) then return true end
  end
  for _, name in ipairs(fs.list(dir) or {}) do
    if name:find("^shard%-%d+$") and folder.holds_results(paths.join(dir, name)) then return true end
  end
  return false
end

---@param dir string
---@param why? string
local function cannot_make(dir, why)
  errors.raise(errors.EXIT.write, "cannot make the folder %s: %s. Name another with --out", dir, why)
end

---@param dir string one that holds results
function folder.refuse(dir)
  errors.usage("%s holds results already: name another folder with --out, or remove that one", dir)
end

---@param prefix string a time, or a scheduler's job
---@param name string the scenario's
---@return string dir
function folder.default_name(prefix, name)
  return "results/" .. (prefix .. "-" .. name):gsub("[^%w_.-]+", "-"):sub(1, 100)
end

---Makes the folder, so that one that cannot be written is known before any load.
---@param out? string what --out says
---@param name string the scenario's
---@return string dir
function folder.claim(out, name)
  if out then
    if folder.holds_results(out) then folder.refuse(out) end
    local made, why = fs.mkdirs(out)
    if not made then cannot_make(out, why) end
    return out
  end
  local made, why = fs.mkdirs("results")
  if not made then cannot_make("results", why) end
  local stem = folder.default_name(os.date("%Y%m%d-%H%M%S") --[[@as string]], name)
  for attempt = 1, math.huge do
    local dir = attempt == 1 and stem or ("%s-%d"):format(stem, attempt)
    made, why = fs.mkdir(dir)
    if made then return dir end
    if not fs.stat(dir) then cannot_make(dir, why) end
  end
  return stem
end

---Removes a folder in which nothing came to be written.
---@param dir string
function folder.release(dir)
  if os.remove(dir) and paths.dirname(dir) == "results" then os.remove("results") end
end

---@param dir string
---@param name string
---@param content string
function folder.write(dir, name, content)
  local path = paths.join(dir, name)
  local written, why = fs.write(path, content)
  if not written then errors.cannot_write(path, why) end
end

---@param dir string
---@param name string
---@param value table
function folder.write_json(dir, name, value)
  folder.write(dir, name, json.pretty(value) .. "\n")
end

return folder
