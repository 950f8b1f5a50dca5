-- Usage: embed.lua OUTPUT_STEM ROOT/ ARGPARSE CHART FILE...
-- Writes STEM.bin (every asset, back to back) and STEM.c (its index, sorted by name).
local stem, root, argparse_path, chart_path = arg[1], arg[2], arg[3], arg[4]

-- Debian 12's `luajit` predates the fixes of LuaJIT issues 827 and 829, and at times compiles a loop over `pairs`
-- so that it skips entries. That drops a request's headers in silence. Later releases have a date for a version,
-- and OpenResty's (Debian's `luajit2`) has `jit.prngstate`.
if jit.version:find("beta") and not rawget(jit, "prngstate") then
  error(
    "this LuaJIT miscompiles some loops: install a newer one (Debian 12: luajit2 and libluajit2-5.1-dev)",
    0
  )
end

local jit_util = require("jit.util")

-- A nil that the parser does not take for a constant, so that a field which starts as nil gets a slot too.
local LATE_NIL = "(nil and nil)"

---@type table<string, string>
local assets = {}

---@param path string
---@return string
local function read(path)
  local file = assert(io.open(path, "rb"))
  local content = file:read("*a")
  file:close()
  return content
end

---@param path string
---@param content string
local function write(path, content)
  local file = assert(io.open(path, "wb"))
  assert(file:write(content))
  assert(file:close())
end

---A table constructor copies a template, which has a slot for each of its fields. Saved bytecode drops the slots
---of fields that are not constants, so its tables would grow a field at a time, at four times the cost.
---A slot that holds false is saved, and the constructor overwrites it.
---@param code any a function, or one of the prototypes within it
local function keep_slots(code)
  local constants = { string = {}, table = {}, proto = {}, cdata = {} }
  for i = 1, jit_util.funcinfo(code).gcconsts do
    local constant = jit_util.funck(code, -i)
    table.insert(constants[type(constant)], constant)
  end
  for _, name in ipairs(constants.string) do
    for _, template in ipairs(constants.table) do
      -- `next` refuses a key that has no slot.
      if template[name] == nil and pcall(next, template, name) then template[name] = false end
    end
  end
  for _, inner in ipairs(constants.proto) do
    keep_slots(inner)
  end
end

---Bytecode keeps its line numbers, and loads several times as fast as source.
---@param name string
---@param source string
local function add_module(name, source)
  local module = name:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")
  source = source:gsub("([^=~<>]=%s*)nil(%s*[-,;}])", "%1" .. LATE_NIL .. "%2")
  local code = assert(loadstring(source, "=[" .. name .. "]"))
  keep_slots(code)
  local bytecode = string.dump(code)
  assert(not bytecode:find(LATE_NIL, 1, true), name .. " has a string that looks like a field set to nil")
  assets["module:" .. module] = bytecode
end

for i = 5, #arg do
  local content, relative = read(arg[i]), arg[i]:sub(#root + 1)
  local header, name = relative:match("^src/(.*)%.h$"), relative:match("^lua/(.*)$")
  if header then
    local regions = {}
    for region in content:gmatch("/%* ffi:begin %*/(.-)/%* ffi:end %*/") do
      regions[#regions + 1] = region:gsub("/%*.-%*/", "")
    end
    assets["ffi:" .. header] = regions[1] and table.concat(regions)
  elseif name:find("%.lua$") and not name:find("^benchlua/cli/presets/") then
    add_module(name, content)
    assets[name] = name:find("^benchlua/backends/") and content or nil
  else
    assets[name] = content
  end
end
add_module("argparse.lua", read(argparse_path))
assets["vendor/chart.js"] = read(chart_path)

local names, contents, entries, offset = {}, {}, {}, 0
for name in pairs(assets) do
  names[#names + 1] = name
end
table.sort(names)
for i, name in ipairs(names) do
  contents[i] = assets[name]
  entries[i] = ("  {%q, %d, %d},"):format(name, offset, #contents[i])
  offset = offset + #contents[i]
end

-- The digest makes this file change with the blob, for compiler caches that miss .incbin.
local blob, digest = table.concat(contents), 0
for i = 1, #blob do
  digest = (digest * 257 + blob:byte(i)) % 35184372088777
end
write(stem .. ".bin", blob)
write(
  stem .. ".c",
  table.concat({
    '#include "script/assets.h"',
    '__asm__(".pushsection .rodata\\n.global asset_bytes\\nasset_bytes:\\n"',
    ('        ".incbin \\"%s.bin\\"\\n.popsection\\n");'):format(stem),
    ("const double asset_digest = %.0f;"):format(digest),
    "const Asset asset_index[] = {",
    table.concat(entries, "\n"),
    "};",
    ("const size_t asset_count = %d;\n"):format(#names),
  }, "\n")
)
