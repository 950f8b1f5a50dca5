-- Downloads into the user's cache, with progress and retries; and the public datasets that have a name.
local errors = require("benchlua.util.errors")
local fetch = require("benchlua.native.fetch")
local fs = require("benchlua.native.fs")
local hash = require("benchlua.native.hash")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local system = require("benchlua.native.system")

local M = {}

local HUB = "https://huggingface.co"
local AZURE = "https://raw.githubusercontent.com/Azure/AzurePublicDataset/master/data/AzureLLMInferenceTrace_"
local MOONCAKE = "https://raw.githubusercontent.com/kvcache-ai/Mooncake/main/FAST25-release/traces/"

M.PROMPTS = {
  sharegpt = HUB
    .. "/datasets/anon8231489123/ShareGPT_Vicuna_unfiltered/resolve/main/ShareGPT_V3_unfiltered_cleaned_split.json",
  ["mt-bench"] = "https://raw.githubusercontent.com/lm-sys/FastChat/main/fastchat/llm_judge/data/mt_bench/question.jsonl",
}

M.TRACES = {
  ["azure-conv"] = AZURE .. "conv.csv",
  ["azure-code"] = AZURE .. "code.csv",
  burstgpt = "https://github.com/HPMLL/BurstGPT/releases/download/v1.1/BurstGPT_1.csv",
  ["mooncake-conversation"] = MOONCAKE .. "conversation_trace.jsonl",
  ["mooncake-toolagent"] = MOONCAKE .. "toolagent_trace.jsonl",
  ["mooncake-synthetic"] = MOONCAKE .. "synthetic_trace.jsonl",
}

local ATTEMPTS, FIRST_PAUSE_S, MAX_PAUSE_S = 5, 0.25, 60
local TERMINAL_PROGRESS_S, LOG_PROGRESS_S = 0.2, 10

---@param name string
---@return string?
function M.setting(name)
  local value = os.getenv(name)
  return value and value ~= "" and value:gsub("/+$", "") or nil
end

--- Tries again after a lost connection, a 429 or a server error, as long as Retry-After asks.
---@param request benchlua.FetchRequest
---@return benchlua.Response? response the last one, of any status
---@return string? why
function M.with_retries(request)
  local response, why
  for attempt = 1, ATTEMPTS do
    response, why = fetch.request(request)
    if system.interrupted() then errors.raise(errors.EXIT.interrupted, "interrupted") end
    local passing = not response
      or response.status == 429
      or (response.status >= 500 and response.status ~= 501)
    if not passing or attempt == ATTEMPTS then break end
    local asked = response and tonumber(response.headers["retry-after"])
    local pause = asked and asked >= 0 and math.min(asked, MAX_PAUSE_S) or FIRST_PAUSE_S * 2 ^ (attempt - 1)
    log.note("%s; trying again in %g s", response and "HTTP " .. response.status or why, pause)
    system.sleep(pause)
  end
  return response, why
end

--- One line that is rewritten on a terminal, and a line now and then in a log.
---@param label string
---@return fun(done: integer, total: integer?) update
---@return fun() finish
local function progress_line(label)
  local terminal = system.terminal(2) and not log.quiet
  local shown_at, drawn = system.now(), false
  local function update(done, total)
    if system.now() - shown_at < (terminal and TERMINAL_PROGRESS_S or LOG_PROGRESS_S) then return end
    shown_at = system.now()
    local line = ("%s: %.1f MB"):format(label, done / 1e6)
    if total then line = ("%s of %.1f (%d%%)"):format(line, total / 1e6, done / total * 100) end
    if terminal then
      drawn = true
      io.stderr:write("\r\27[K", line)
    else
      log.note("%s", line)
    end
  end
  return update, function()
    if drawn then io.stderr:write("\r\27[K") end
  end
end

--- Only a whole file gets the final name, so a download that broke off is never taken for a dataset.
---@param url string
---@param path string
---@param progress? fun(done: integer, total: integer?)
---@return string? why
function M.save(url, path, progress)
  local made, why = fs.mkdirs(paths.dirname(path))
  if not made then
    return ("%s: %s; set XDG_CACHE_HOME to a writable folder"):format(paths.dirname(path), why)
  end
  local part = ("%s.%x.part"):format(path, system.random_key())
  system.defer_interrupts(true)
  local finished, response, failure =
    pcall(M.with_retries, { url = url, to_file = part, follow = true, progress = progress })
  if not finished or not response then
    why = failure
  elseif response.status ~= 200 then
    why = "HTTP " .. response.status
  elseif (response.headers["content-type"] or ""):find("^text/html") then
    why = "the answer is a web page, not data"
  else
    why = select(2, os.rename(part, path))
  end
  os.remove(part)
  system.defer_interrupts(false)
  if not finished then error(response, 0) end
  return why
end

---@param url string
---@param path string
---@return string path
local function cached(url, path)
  if fs.stat(path) then return path end
  log.note("downloading %s to %s", url, path)
  local update, finish = progress_line("downloading")
  local why = M.save(url, path, update)
  finish()
  if why then
    errors.usage("cannot download %s: %s; fetch the file another way and give its `path`", url, why)
  end
  log.note("downloaded %.1f MB", assert(fs.stat(path)).size / 1e6)
  return path
end

---@param url string
---@return string path in the cache
function M.url(url)
  local name = paths.basename(url:match("^[^?#]*")):gsub("[^%w._-]", "_"):sub(-80)
  return cached(url, paths.cache("datasets", hash.hex(hash.sha256(url)):sub(1, 16) .. "-" .. name))
end

---@param name string a key of PROMPTS or TRACES
---@return string path in the cache
function M.named(name)
  local url = M.PROMPTS[name] or M.TRACES[name]
  local file = name .. url:match("%.%w+$")
  local mirror, hub = M.setting("BENCHLUA_DATASET_MIRROR"), M.setting("HF_ENDPOINT")
  if mirror then
    url = mirror .. "/" .. file
  elseif hub and url:sub(1, #HUB) == HUB then
    url = hub .. url:sub(#HUB + 1)
  end
  return cached(url, paths.cache("datasets", file))
end

return M
