-- Digests (as raw bytes) and their usual spellings.
local ffi = require("ffi")
local C = require("benchlua.native.ffi").declare("base/hash")

local hash = {}

local digest = ffi.new("unsigned char[32]")

---@param data string
---@return string bytes
function hash.sha256(data)
  C.bl_sha256(data, #data, digest)
  return ffi.string(digest, 32)
end

---@param key string
---@param data string
---@return string bytes
function hash.hmac_sha256(key, data)
  C.bl_hmac_sha256(key, #key, data, #data, digest)
  return ffi.string(digest, 32)
end

---@param data string
---@return string
function hash.base64(data)
  local out = ffi.new("unsigned char[?]", math.ceil(#data / 3) * 4 + 1)
  return ffi.string(out, C.bl_base64(out, data, #data))
end

---@param text string
---@return string? bytes
---@return string? why not
function hash.base64_decode(text)
  local out = ffi.new("unsigned char[?]", #text + 1)
  local size = C.bl_base64_decode(text, #text, out)
  if size < 0 then return nil, "the text is not base64" end
  return ffi.string(out, size)
end

---@param data string
---@return string
function hash.hex(data)
  return (data:gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end))
end

return hash
