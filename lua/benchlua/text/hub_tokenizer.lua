-- A tokenizer by its hub name: from Hugging Face's cache, from our own, or downloaded into ours.
local download = require("benchlua.net.download")
local files = require("benchlua.text.files")
local fs = require("benchlua.native.fs")
local hub = require("benchlua.net.hub")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local system = require("benchlua.native.system")

local hub_tokenizer = {}

-- Seconds for the hub's first answer, and for all files. A tokenizer that was only guessed from the model's
-- name must not delay the run, so it gets little time and no second try.
local LIMITS = { named = { answer = 15, total = 300 }, guessed = { answer = 2, total = 15, once = true } }
local MISS_LASTS_S = 24 * 3600
local FIRST_FILE = "tokenizer_config.json" -- small, so it shows quickly whether the hub answers

---@class HubName
---@field repository string
---@field revision string
---@field has_owner boolean

---@param name string "owner/model" or "model", perhaps with "@revision"
---@return HubName? name nil if the hub could not have such a name
function hub_tokenizer.parse(name)
  local repository, revision = name:match("^([^@]+)@(%w[%w._-]*)$")
  repository = repository or name
  local has_owner = repository:find("^%w[%w._-]*/%w[%w._-]*$") ~= nil
  if (has_owner or repository:find("^%w[%w._-]*$")) and #name < 200 and not name:find("..", 1, true) then
    return { repository = repository, revision = revision or "main", has_owner = has_owner }
  end
end

---@param name HubName
---@return string
local function own_folder(name)
  return paths.cache("tokenizers", (name.repository:gsub("/", "--")) .. "@" .. name.revision)
end

---@param name HubName
---@return string
local function snapshot_folder(name)
  local model = paths.join(hub.cache_folder(), "models--" .. name.repository:gsub("/", "--"))
  local commit = (fs.read(paths.join(model, "refs", name.revision)) or ""):match("^%x+")
  return paths.join(model, "snapshots", commit or name.revision)
end

---@param name HubName
---@return ExactTokenizer?
---@return string? why nil if it is in neither cache
function hub_tokenizer.cached(name)
  local tokenizer, why = files.load_folder(snapshot_folder(name))
  if tokenizer or why then return tokenizer, why end
  return (files.load_folder(own_folder(name))) -- a damaged copy of ours is downloaded again
end

---A cache that cannot be written only costs the next run a download.
---@param folder string
---@param contents table<string, string>
local function keep(folder, contents)
  fs.mkdirs(folder)
  -- The file that makes the folder look complete comes last.
  for _, file in ipairs({ FIRST_FILE, "merges.txt", "vocab.json", "tokenizer.json" }) do
    if contents[file] and not fs.write(paths.join(folder, file), contents[file]) then return end
  end
end

---@param name HubName
---@param limits { answer: number, total: number, once: boolean? }
---@return ExactTokenizer?
---@return string? why
local function fetch_files(name, limits)
  local deadline, contents, failure = system.now() + limits.total, {}, nil
  local function get(file, seconds)
    local url = ("%s/%s/resolve/%s/%s"):format(hub.endpoint(), name.repository, name.revision, file)
    local response, why =
      download.get({ url = url, timeout = math.max(seconds, limits.answer), once = limits.once })
    if not response then
      failure = ("no answer from %s: %s"):format(hub.endpoint(), why)
    elseif response.status == 200 then
      contents[file] = response.body
    elseif response.status ~= 404 then
      failure = ("the hub answered HTTP %d; %s"):format(
        response.status,
        hub.hint(response.status) or "try again later"
      )
    end
  end
  get(FIRST_FILE, limits.answer)
  if contents[FIRST_FILE] then log.note("downloading the tokenizer of %s", name.repository) end
  local tokenizer, why = files.load(function(file)
    if file ~= FIRST_FILE and not failure then get(file, deadline - system.now()) end
    return contents[file]
  end)
  if not tokenizer then return nil, failure or why or "the hub has no tokenizer.json under that name" end
  keep(own_folder(name), contents)
  return tokenizer
end

---@param name HubName
---@param guessed boolean the user did not name it, so a miss is cheap and is remembered
---@return ExactTokenizer?
---@return string? why
function hub_tokenizer.fetch(name, guessed)
  if hub.offline() then
    return nil, "it is not in the cache, and HF_HUB_OFFLINE is set"
  elseif not guessed then
    return fetch_files(name, LIMITS.named)
  end
  -- Another hub or a new token may well succeed. The endpoint is hashed since it may hold a password.
  local hash = require("benchlua.native.hash")
  local attempt_key = hash.hex(hash.sha256(hub.endpoint() .. (hub.token() and " with a token" or "")))
  local miss = own_folder(name) .. ".miss"
  local info = fs.stat(miss)
  if info and math.abs(system.unix_time() - info.mtime) < MISS_LASTS_S and fs.read(miss) == attempt_key then
    return nil, "the hub did not give it within the last day"
  end
  local tokenizer, why = fetch_files(name, LIMITS.guessed)
  if not tokenizer and fs.mkdirs(paths.dirname(miss)) then fs.write(miss, attempt_key) end
  return tokenizer, why
end

return hub_tokenizer
