-- Why a study's runs differ: where a sweep bends, and which of the engine's costs changed between two sides.
local across = require("benchlua.explain.across")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local points = require("benchlua.studies.points")
local study_digest = require("benchlua.report.study_digest")

local M = {}

---@param study table a sweep
---@return string[] a sentence for each curve over `rate` or `concurrency` that bends
function M.bends(study)
  local along, sentences = nil, json.array({})
  for _, name in ipairs(study.over) do
    along = along or (name == "rate" or name == "concurrency") and name or nil
  end
  local settings = along and points.settings(study.points, study.over) or {}
  for _, curve in ipairs(points.by_setting(settings, lists.without(study.over, along))) do
    local steps = lists.map(curve, function(setting)
      local load, summary = tonumber(setting.params[along]), setting[1].summary
      local label = study_digest.label(setting.params, { along })
      return load and summary.requests.ok > 0 and { label = label, load = load, summary = summary }
    end)
    local bend = across.bend(lists.sort_by(steps, "load"))
    sentences[#sentences + 1] = bend and (curve.label ~= "" and curve.label .. ": " or "") .. bend.sentence
  end
  return sentences
end

---@param a table[] summaries
---@param b table[]
---@param name string of side B
---@return string? sentence
function M.changes(a, b, name)
  local sentences = lists.pluck(across.changes(a, b), "sentence")
  return sentences[1] and ("What changed in %s: %s"):format(name, table.concat(sentences, " "))
end

return M
