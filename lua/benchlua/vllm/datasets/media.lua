-- Images, video and audio that rows name, as parts of a request.
local download = require("benchlua.net.download")
local hub = require("benchlua.net.hub")
local log = require("benchlua.util.log")
local media = require("benchlua.api.media")

local M = {}

---@param source string a path or a URL
---@return string path of the file, fetched into the cache if need be
local function on_disk(source)
  if source:find("^https?://") then return download.url(source) end
  return (source:gsub("^file://", ""))
end

---@param dataset string
---@param path string in its repository
---@return string url
function M.hub_file(dataset, path)
  return ("%s/datasets/%s/resolve/main/%s"):format(hub.endpoint(), dataset, path)
end

---@param kind "image"|"video"
---@param source string a path or a URL
---@param inline? boolean send the content; else the server fetches it, and a path is one on its machine
---@return table part
function M.part(kind, source, inline)
  if inline and not source:find("^data:") then
    source = media.url(on_disk(source), kind)
  elseif not source:find("^%a+://") and not source:find("^data:") then
    source = "file://" .. source
  end
  return { type = kind .. "_url", [kind .. "_url"] = { url = source } }
end

---@param source string a path or a URL
---@return MediaFile
function M.recording(source)
  local file = media.file(on_disk(source), "audio")
  if not file.seconds then
    log.warn_once(
      "vllm audio",
      "only WAV and FLAC have a known length: RTFx leaves out files such as %s",
      source
    )
  end
  return file
end

return M
