-- Amounts other than tokens, such as seconds of sound. A backend declares them, and each then joins the
-- catalog as three figures: `audio_s` (a distribution), `audio_s_per_s` and `audio_s.total`.
local catalog = require("benchlua.metrics.catalog")
local text = require("benchlua.util.text")

local M = {}

---@class Quantity
---@field name string
---@field unit string
---@field rate string the name of its rate

---All that this process has met, in backends and in stored results.
---@type Quantity[]
M.LIST = {}

---@param name string
---@param unit string
local function add(name, unit)
  local rate, total = name .. "_per_s", name .. ".total"
  -- stylua: ignore
  local each = catalog.add(catalog.DISTRIBUTIONS, { name, "metrics." .. name, unit, "",
    ("The %s of one successful request, as its backend reports it."):format(name) })
  -- stylua: ignore
  local per_s = catalog.add(catalog.SCALARS, { rate, "throughput." .. rate, "/s", "higher",
    ("The %s of successful requests over duration_s."):format(name) })
  -- stylua: ignore
  local sum = catalog.add(catalog.SCALARS, { total, "quantities." .. total, unit, "",
    ("The %s of all successful requests."):format(name) })
  -- stylua: ignore
  catalog.add(catalog.SCALARS, { "steady." .. rate, "steady." .. rate, "/s", "higher",
    ("The %s of requests that ended between the end of warm-up and the last arrival, each second."):format(name) })
  each.quantity = true
  for spelling, entry in pairs({ [name] = each, [rate] = per_s, [name .. ".per_s"] = per_s, [total] = sum }) do
    for _, prefix in ipairs({ "", "quantities.", "quantity." }) do
      catalog.by_spelling[prefix .. spelling] = entry
    end
  end
  M.LIST[#M.LIST + 1] = { name = name, unit = unit, rate = rate }
end

---@param declared? table<string, { unit: string? }>
---@return string? why one of them cannot be a figure; the others are declared all the same
function M.declare(declared)
  local why, known = nil, catalog.by_spelling
  for _, name in ipairs(text.sorted_keys(declared or {})) do
    if not name:find("^%a[%w_]*$") then
      why = ("the quantity `%s` needs a name of letters, digits and underscores"):format(name)
    elseif not (known[name] or known[name .. "_per_s"] or name == "custom" or name == "server") then
      add(name, (declared or {})[name].unit or "")
    elseif not (known[name] or {}).quantity then
      why = ("`%s` is the name of a built-in figure; give the quantity another"):format(name)
    end
  end
  return why
end

return M
