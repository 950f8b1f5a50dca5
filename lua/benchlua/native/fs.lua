-- Files and folders. A failure returns nil and the system's words, without the path.
local errors = require("benchlua.util.errors")
local ffi = require("ffi")
local log = require("benchlua.util.log")
local system = require("benchlua.native.system")
local C = require("benchlua.native.ffi").declare("base/files", "store/text_file")

local fs = {}

local EWOULDBLOCK, FOLDER_MODE = 11, tonumber("777", 8)

---@param path string
---@return { kind: "file"|"directory"|"other", size: integer, mtime: number }?
function fs.stat(path)
  local info = ffi.new("BlFileInfo") --[[@as any]]
  if C.bl_file_info(path, info) == 0 then
    local kind = info.is_directory and "directory" or info.is_regular and "file" or "other"
    return { kind = kind, size = info.size, mtime = info.mtime }
  end
end

---@param path string
---@return string? content
---@return string? why
function fs.read(path)
  local file, _, code = io.open(path, "rb")
  if not file then return nil, system.error_text(code) end
  local content, why = file:read("*a")
  file:close()
  return content, why
end

---A file's text as UTF-8, however it was saved. One in an unknown encoding keeps its bytes, with a warning.
---@param path string
---@param unicode_only? boolean refuse a file in any code page
---@return string? content
---@return string? why
function fs.read_text(path, unicode_only)
  local file = ffi.new("TextFile") --[[@as any]]
  local size = ffi.new("size_t[1]")
  local bytes = C.bl_text_file_read(file, path, size)
  local problem = ffi.string(file.problem)
  if bytes == nil then return nil, (problem:gsub("^is ", "it is ")) end
  local content = ffi.string(bytes, size[0])
  C.free(bytes)
  if problem == "" and not file.guessed_1252 then return content end
  if unicode_only then return nil, "it is not UTF-8; download it again" end
  local reading = file.guessed_1252 and ", and is read as Windows-1252"
    or ", so letters beyond ASCII are lost"
  log.warn_once("encoding " .. path, "%s is not UTF-8%s; save it as UTF-8", path, reading)
  return content
end

---@param path string
---@param content string
---@return boolean? ok
---@return string? why
local function write_in_place(path, content)
  local file, _, code = io.open(path, "wb")
  if not file then return nil, system.error_text(code) end
  local written, why = file:write(content)
  local closed, close_why = file:close()
  return written and closed and true or nil, why or close_why
end

---Readers see the old content or the new, never a part.
---@param path string
---@param content string
---@return boolean? ok
---@return string? why
function fs.write(path, content)
  local existing = fs.stat(path)
  if existing and existing.kind ~= "file" or path:find("^/dev/") then
    return write_in_place(path, content) -- a pipe or a device must not be replaced
  end
  local temporary = ("%s.%x.part"):format(path, system.random_key())
  local ok, why = write_in_place(temporary, content)
  if ok and not os.rename(temporary, path) then
    ok, why = nil, system.error_text()
  end
  if not ok then os.remove(temporary) end
  return ok, why
end

---Writes a piece at a time and in place, so that a pipe, a link or a file mounted into a container is not
---replaced. Raises if it cannot.
---@param path string
---@param produce fun(write: fun(piece: string))
---@param append? boolean
function fs.stream_to(path, produce, append)
  local function check(result, why)
    return result or errors.cannot_write(path, (tostring(why):gsub("^.*: ", "")))
  end
  local file = check(io.open(path, append and "ab" or "wb"))
  produce(function(piece)
    check(file:write(piece))
  end)
  check(file:close())
end

---Fails if the folder exists, so it can serve as a lock.
---@param path string
---@return boolean? ok
---@return string? why
function fs.mkdir(path)
  if C.bl_make_directory(path, FOLDER_MODE) ~= 0 then return nil, system.error_text() end
  return true
end

---@param path string
---@return boolean? ok
---@return string? why
function fs.mkdirs(path)
  local parent = path:match("^(.*[^/])/+[^/]+/*$")
  if parent and not fs.stat(parent) then
    local ok, why = fs.mkdirs(parent)
    if not ok then return nil, why end
  end
  local _, why = fs.mkdir(path)
  local made = fs.stat(path)
  if made and made.kind == "directory" then return true end
  return nil, why
end

---Keeps other processes that ask for the same lock out of a folder, until this one lets go or dies.
---On a file system without locks, everyone gets it.
---@param path string
---@return function? unlock nil if another process holds the folder
function fs.lock(path)
  local descriptor = C.bl_lock_directory(path)
  if descriptor < 0 and ffi.errno() == EWOULDBLOCK then return nil end
  return function()
    if descriptor >= 0 then C.bl_unlock_directory(descriptor) end
  end
end

---@param path string
---@return string[]? names sorted
---@return string? why
function fs.list(path)
  local directory = C.bl_directory_open(path)
  if directory == nil then return nil, system.error_text() end
  local names = {}
  local entry = C.bl_directory_next(directory)
  while entry ~= nil do
    local name = ffi.string(entry)
    if name ~= "." and name ~= ".." then names[#names + 1] = name end
    entry = C.bl_directory_next(directory)
  end
  C.bl_directory_close(directory)
  table.sort(names)
  return names
end

---@param path string
---@return string
function fs.absolute(path)
  local buffer = ffi.new("char[4096]")
  if path:sub(1, 1) == "/" or C.bl_working_directory(buffer, 4096) == nil then return path end
  return ffi.string(buffer) .. "/" .. path:gsub("^%./", "")
end

---@param path string
---@return string? path without symbolic links; nil if there is no such file
function fs.real_path(path)
  local buffer = ffi.new("char[4096]")
  return C.bl_real_path(path, buffer) ~= nil and ffi.string(buffer) or nil
end

return fs
