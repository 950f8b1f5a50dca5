-- Every download, of datasets and tokenizers alike: retries, the hub's settings, progress and the cache.
local errors = require("benchlua.util.errors")
local fetch = require("benchlua.native.fetch")
local fs = require("benchlua.native.fs")
local hash = require("benchlua.native.hash")
local hub = require("benchlua.net.hub")
local log = require("benchlua.util.log")
local paths = require("benchlua.util.paths")
local system = require("benchlua.native.system")

local M = {}

-- The hub counts requests in windows of five minutes.
local ATTEMPTS, FIRST_PAUSE_S, MAX_PAUSE_S = 5, 0.25, 310
local TERMINAL_PROGRESS_S, LOG_PROGRESS_S = 0.2, 10

---@param response benchlua.Response
---@return number? seconds that the server asks to wait
local function asked_pause(response)
  local reset = response.status == 429
    and (response.headers.ratelimit or ""):match(";%s*r%s*=%s*0%s*;%s*t%s*=%s*(%d+)")
  -- The hub rounds its seconds down.
  local seconds = reset and reset + 1 or tonumber(response.headers["retry-after"])
  return seconds and seconds >= 0 and math.min(seconds, MAX_PAUSE_S) or nil
end

--- A GET that is tried again after a lost connection, a 429 or a server error, but not once `timeout` is spent.
---@param request { url: string, timeout: number?, to_file: string?, progress: function?, once: boolean? }
---@return benchlua.Response? response the last one, of any status
---@return string? why
function M.get(request)
  local token
  if hub.serves(request.url) then
    if hub.offline() then return nil, "it is not in the cache, and HF_HUB_OFFLINE is set" end
    token = hub.token()
  end
  for attempt = 1, ATTEMPTS do
    local started = system.now()
    local response, why = fetch.request({
      url = request.url,
      headers = { Authorization = token and "Bearer " .. token },
      follow = true, -- libcurl keeps the token from other hosts
      timeout = request.timeout,
      to_file = request.to_file,
      progress = request.progress,
    })
    system.raise_if_interrupted()
    local status = response and response.status
    local transient = status == 429
      or (status or 0) >= 500 and status ~= 501
      or not status and system.now() - started < 0.9 * (request.timeout or math.huge)
    if not transient or request.once or attempt == ATTEMPTS then return response, why end
    local pause = response and asked_pause(response) or FIRST_PAUSE_S * 2 ^ (attempt - 1)
    log.note("%s; trying again in %g s", status and "HTTP " .. status or why, pause)
    system.sleep(pause)
  end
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
  local finished, response, failure = pcall(M.get, { url = url, to_file = part, progress = progress })
  if not finished or not response then
    why = failure
  elseif response.status ~= 200 then
    local hint = hub.serves(url) and hub.hint(response.status)
    why = ("HTTP %d%s"):format(response.status, hint and " (" .. hint .. ")" or "")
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

--- Downloads a file unless the cache has it.
---@param url string
---@param path? string default: a name made from the URL
---@return string path
function M.url(url, path)
  local name = paths.basename(url:match("^[^?#]*")):gsub("[^%w._-]", "_"):sub(-80)
  path = path or paths.cache("datasets", hash.hex(hash.sha256(url)):sub(1, 16) .. "-" .. name)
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

return M
