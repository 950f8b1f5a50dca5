-- `benchlua show DIR`: prints the prompts and replies that a run kept.
local errors = require("benchlua.util.errors")
local exchanges = require("benchlua.results.exchanges")
local format = require("benchlua.metrics.format")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local parsers = require("benchlua.cli.parser")
local text = require("benchlua.util.text")

local DEFAULT_SLOWEST = 3

local parser = parsers.new(
  "show",
  "Print the prompts and replies that a run kept. With no flag: the failed ones, or else the three slowest."
)
parser:argument("dir", "The folder of a run, of a study or of `verify`."):argname("DIR")
parser:mutex(
  parser:flag("--failed", "Those that failed."),
  parser:option("--slowest", "The N that took longest, the slowest first."):argname("N"),
  parser:option("--index", "The request, or the session's turns, with this index."):argname("I")
)
parser:flag("--json", "Print a JSON line for each.")

local M = { parser = parser }

---@param body string
---@return { [1]: string, [2]: any }[] parts who said what
local function prompt_parts(body)
  local value, parts = json.decode(body), {}
  value = type(value) == "table" and value or {}
  for i, message in ipairs(type(value.messages) == "table" and value.messages or {}) do
    local is_plain = type(message) == "table" and type(message.content) == "string" and not message.tool_calls
    parts[i] = is_plain and { tostring(message.role), message.content } or { "message", json.encode(message) }
  end
  return parts[1] and parts
    or { type(value.prompt) == "string" and { "prompt", value.prompt } or { "body", body } }
end

---@param kept KeptExchange
---@return string
local function heading(kept)
  local facts = { kept.error and "failed" or kept.cancelled and "cancelled" or "ok" }
  facts[#facts + 1] = "took " .. format.figure(kept.took_ms, "ms")
  facts[#facts + 1] = kept.ttft_ms and "ttft " .. format.figure(kept.ttft_ms, "ms")
  for _, name in ipairs(text.sorted_keys(kept.tags or {})) do
    facts[#facts + 1] = name .. "=" .. kept.tags[name]
  end
  local place = kept.source and kept.source .. ", " or ""
  return text.printable(("== %srequest %d: %s"):format(place, kept.index, table.concat(facts, ", ")))
end

---@param kept KeptExchange
---@return string
local function shown(kept)
  local parts, out = prompt_parts(kept.request), { heading(kept) }
  parts[#parts + 1] = kept.reasoning ~= "" and { "reasoning", kept.reasoning } or nil
  parts[#parts + 1] = kept.text ~= "" and { "reply", kept.text } or nil
  for _, call in ipairs(kept.tool_calls or {}) do
    parts[#parts + 1] = { "tool call", ("%s %s"):format(call.name, call.arguments) }
  end
  if kept.error then
    local kind = kept.error.kind == "http" and "HTTP " .. tostring(kept.status) or kept.error.kind
    parts[#parts + 1] = { "error", ("%s: %s"):format(kind, kept.error.message) }
  end
  for _, part in ipairs(parts) do
    -- Indented, so that nothing in a reply can pass for a heading.
    out[#out + 1] = ("%s:\n  %s"):format(
      text.printable(part[1]),
      (text.printable(part[2], true):gsub("\n", "\n  "))
    )
  end
  return table.concat(out, "\n") .. "\n\n"
end

---@param list KeptExchange[]
---@param count? integer
---@return KeptExchange[]
local function slowest_of(list, count)
  table.sort(list, function(a, b)
    return a.took_ms > b.took_ms
  end)
  return lists.first(list, count or DEFAULT_SLOWEST)
end

---@param args table
---@return integer exit_code
function M.main(args)
  local index, count =
    parsers.whole_number("index", args.index, 1), parsers.whole_number("slowest", args.slowest, 1)
  if not fs.stat(args.dir) then errors.usage("there is no folder %s", args.dir) end
  local chosen, slowest = {}, {}
  local found = exchanges.each(args.dir, function(kept)
    if index and kept.index == index or not (index or count) and kept.error then
      table.insert(chosen, kept)
    end
    table.insert(slowest, kept)
    if #slowest > 2 * (count or DEFAULT_SLOWEST) then slowest = slowest_of(slowest, count) end
  end)
  if not found then
    errors.usage("%s has no %s: it is from 1.0 or --keep none, or no request ended", args.dir, exchanges.FILE)
  elseif index and not chosen[1] then
    errors.usage(
      "request %d was not kept; a run keeps the failed and the slowest, unless it has --keep all",
      index
    )
  elseif not (chosen[1] or args.failed) then
    chosen = slowest_of(slowest, count)
  end
  for _, kept in ipairs(chosen) do
    log.out(args.json and json.encode(kept) .. "\n" or shown(kept))
  end
  if not chosen[1] then log.note("no request failed") end
  if (count or 0) > exchanges.SLOWEST then
    log.note("without --keep all, only the %d slowest of a run are kept", exchanges.SLOWEST)
  end
  return errors.EXIT.ok
end

return M
