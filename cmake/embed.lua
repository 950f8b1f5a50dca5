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

-- Saved bytecode forgets how many fields a table constructor has, so its tables grow a field at a time and
-- cost four times as much. These modules make tables for every request, and stay source, less their comments.
local KEPT_AS_SOURCE = {}
for name in
  ([[api.rng backends.shared.openai client.http client.measure datasets.shared.synthetic reply.assemble
  reply.counts reply.out reply.placement reply.span reply.timing workload workload.context workload.items]]):gmatch(
    "%S+"
  )
do
  KEPT_AS_SOURCE["benchlua." .. name] = true
end

---Bytecode keeps its line numbers, and loads several times as fast as source.
---@param name string
---@param source string
local function add_module(name, source)
  local module = name:gsub("%.lua$", ""):gsub("/init$", ""):gsub("/", ".")
  local bytecode = string.dump(assert(loadstring(source, "=[" .. name .. "]")))
  assets["module:" .. module] = KEPT_AS_SOURCE[module] and source:gsub("\n *%-%-[^\n]*", "\n") or bytecode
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
