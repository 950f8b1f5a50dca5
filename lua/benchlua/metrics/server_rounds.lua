-- Joins the scrapes of several endpoints into one reading a round: two servers' queues add up.
local server_figures = require("benchlua.metrics.server_figures")
local text = require("benchlua.util.text")

local M = {}

---@class Scrape
---@field values table<string, number>
---@field weights? table<string, number> for a share, what it is a share of

---@class ServerRounds
---@field private scrapes table<string, Scrape> of the open round, by source
local Rounds = {}
Rounds.__index = Rounds

---@type table<string, "sum"|"mean"|"max">
local COMBINE = {}
for _, figure in ipairs(server_figures.list) do
  COMBINE[figure.name] = figure.combine
end

---@return ServerRounds
function M.new()
  return setmetatable({ scrapes = {} }, Rounds)
end

---@private
---@return Scrape
function Rounds:joined()
  local values, weights, counts = {}, {}, {}
  for _, source in ipairs(text.sorted_keys(self.scrapes)) do
    local scrape = self.scrapes[source]
    for name, value in pairs(scrape.values) do
      local weight, so_far = scrape.weights and scrape.weights[name], values[name]
      weights[name], counts[name] =
        weight and (weights[name] or 0) + weight, (counts[name] or 0) + (weight or 1)
      if not so_far then
        values[name] = value
      elseif COMBINE[name] == "mean" then
        values[name] = so_far + (value - so_far) * (weight or 1) / counts[name]
      else
        values[name] = COMBINE[name] == "max" and math.max(so_far, value) or so_far + value
      end
    end
  end
  return { values = values, weights = weights }
end

---@return Scrape round without values if none was open
function Rounds:close()
  local round = self:joined()
  self.scrapes = {}
  return round
end

---@param source string
---@param scrape Scrape
---@return Scrape? round the one that this scrape ends, by being its source's second
function Rounds:add(source, scrape)
  local round = self.scrapes[source] and self:close() or nil
  self.scrapes[source] = scrape
  return round
end

return M
