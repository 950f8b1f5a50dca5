-- vLLM's `hf` dataset: rows from the hub, or from a local copy, through the rules of hub_catalog.
local catalog = require("benchlua.vllm.datasets.hub_catalog")
local common = require("benchlua.vllm.datasets.common")
local download = require("benchlua.net.download")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local hub_rows = require("benchlua.datasets.shared.hub_rows")
local media = require("benchlua.vllm.datasets.media")
local open_rows = require("benchlua.api.rows")
local paths = require("benchlua.util.paths")
local sample = require("benchlua.vllm.datasets.sample")
local tables = require("benchlua.util.tables")

-- Rows fetched for each prompt asked, so that filters leave enough; and the least to shuffle among.
-- A row of media costs a download of its own.
local TEXT_SUPPLY, MEDIA_SUPPLY = { each = 4, least = 1000 }, { each = 1.5, least = 100 }

---The file of a split in a local copy: the one named after it, or else the only one.
---@param folder string
---@param subset string?
---@param split string
---@return string
local function local_file(folder, subset, split)
  local all = {}
  for _, place in ipairs({ paths.join(folder, subset or "data"), paths.join(folder, "data"), folder }) do
    for _, name in ipairs(fs.list(place) or {}) do
      if name:find("%.jsonl?%f[%W]") or name:find("%.csv%f[%W]") or name:find("%.parquet$") then
        if name:find(split, 1, true) then return paths.join(place, name) end
        all[paths.join(place, name)] = true
      end
    end
  end
  local only = next(all)
  if only and not next(all, only) then return only end
  return errors.usage(
    "%s has no JSON or CSV file of the split `%s`; give the file as --dataset-path",
    folder,
    split
  )
end

---Several files as one, a row of each in turn.
---@param parts bl.Rows[]
---@return bl.Rows
local function interleaved(parts)
  local places, longest = {}, 0
  for _, rows in ipairs(parts) do
    longest = math.max(longest, rows:count())
  end
  for i = 1, longest do
    for _, rows in ipairs(parts) do
      places[#places + 1] = i <= rows:count() and { rows = rows, number = i } or nil
    end
  end
  local joined = {}
  function joined.count()
    return #places
  end
  for _, method in ipairs({ "get", "where" }) do
    joined[method] = function(_, i)
      return places[i].rows[method](places[i].rows, places[i].number)
    end
  end
  joined.path = parts[1].path
  return joined
end

---@param options table
---@param folder string? of a local copy
---@return bl.Rows
local function category_rows(options, folder)
  local parts = {}
  for i, category in ipairs(options.categories) do
    local file = ("BFCL_v3_%s.json"):format(category)
    parts[i] =
      open_rows(folder and paths.join(folder, file) or download.url(media.hub_file(options.path, file)))
  end
  return interleaved(parts)
end

---@param options table
---@return bl.Rows
local function rows_of(options)
  local entry, path = catalog.find(options.name or options.path), paths.resolve(options.path)
  local status = fs.stat(path)
  local subset, split = options.subset or entry.subset, options.split or entry.split
  if status and status.kind ~= "directory" then return open_rows(path) end
  if entry.categories then return category_rows(options, status and path) end
  if status then return open_rows(local_file(path, subset, split or "train")) end
  local supply = (entry.needs or entry.backend) and MEDIA_SUPPLY or TEXT_SUPPLY
  local max_rows = not options.whole and math.max(supply.least, math.ceil(supply.each * options.count)) or nil
  return hub_rows.open({ name = options.path, subset = subset, split = split, max_rows = max_rows })
end

return sample.define({
  name = "hf",
  fields = tables.union(common.TEMPLATE_FIELDS, {
    name = "string",
    subset = "string",
    split = "string",
    whole = "boolean",
    min_distance = { type = "number", default = 0 },
    max_distance = { type = "number", default = 1 },
    min_seconds = { type = "number", default = 0 },
    max_seconds = { type = "number", default = 1e9 },
    categories = { type = "list", default = { "simple", "live_simple", "multiple" } },
  }),
  open = rows_of,
  convert = function(row, from)
    if row.truncated_cells then return nil, "cells that the hub cut short" end
    return catalog.find(from.options.name or from.options.path).convert(row, from)
  end,
})
