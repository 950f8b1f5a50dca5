-- The observer that makes a run's summary, live or from its folder: the figures, and then why they are so.
local explain = require("benchlua.explain")
local interpreted = require("benchlua.util.interpreted")
local reducer = require("benchlua.metrics.reducer")

---@class Summarizer: report.Observer
---@field private reducer Reducer
---@field private explainer Explainer
local Summarizer = {}
Summarizer.__index = Summarizer

---@param seen Observation
function Summarizer:request(seen)
  self.reducer:request(seen)
  self.explainer:request(seen)
end

---@param seen Observation
function Summarizer:probe(seen)
  self.explainer:probe(seen)
end

---@param event table
function Summarizer:event(event)
  self.reducer:event(event)
  self.explainer:event(event)
end

---Frees the samples, so it can be called only once.
---@param collector? report.Collector gets the pictures of the engines
---@return table summary
function Summarizer:conclude(collector)
  local summary = self.reducer:summary()
  self.reducer:close()
  local pictures = interpreted(self.explainer.explain, self.explainer, summary)
  self.explainer = nil
  if collector then collector.pictures = pictures end
  return summary
end

local M = {}

---@param run table run.json
---@param extra_figures? Figure[] figures to provide for, beyond those that thresholds name
---@return Summarizer
function M.new(run, extra_figures)
  return setmetatable({ reducer = reducer.new(run, extra_figures), explainer = explain.new(run) }, Summarizer)
end

return M
