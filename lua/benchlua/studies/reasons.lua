-- Why a study's runs differ: where a sweep bends, and which of the engine's costs changed between two sides.
local across = require("benchlua.explain.across")
local json = require("benchlua.util.json")
local points = require("benchlua.studies.points")
local study_digest = require("benchlua.report.study_digest")

local M = {}

---@param study table a sweep
---@return string[] a sentence for each curve over `rate` or `concurrency` that bends
function M.bends(study)
  local along, others, curves, by_label, sentences = nil, {}, {}, {}, json.array({})
  for _, name in ipairs(study.over) do
    along = along or (name == "rate" or name == "concurrency") and name or nil
    others[#others + 1] = name ~= along and name or nil
  end
  for _, setting in ipairs(along and points.settings(study.points, study.over) or {}) do
    local label, load = study_digest.label(setting.params, others), tonumber(setting.params[along])
    if not by_label[label] then
      by_label[label] = { label = label }
      curves[#curves + 1] = by_label[label]
    end
    local summary = setting[1].summary
    if load and summary.requests.ok > 0 then
      table.insert(
        by_label[label],
        { label = study_digest.label(setting.params, { along }), load = load, summary = summary }
      )
    end
  end
  for _, curve in ipairs(curves) do
    table.sort(curve, function(a, b)
      return a.load < b.load
    end)
    local bend = across.bend(curve)
    sentences[#sentences + 1] = bend and (curve.label ~= "" and curve.label .. ": " or "") .. bend.sentence
  end
  return sentences
end

---@param a table[] summaries
---@param b table[]
---@param name string of side B
---@return string? sentence
function M.changes(a, b, name)
  local sentences = {}
  for i, change in ipairs(across.changes(a, b)) do
    sentences[i] = change.sentence
  end
  return sentences[1] and ("What changed in %s: %s"):format(name, table.concat(sentences, " "))
end

return M
