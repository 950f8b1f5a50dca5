-- Joins the scrapes of several endpoints into one reading a round: two servers' queues add up.
local lists = require("benchlua.util.lists")
local server_figures = require("benchlua.metrics.server_figures")
local text = require("benchlua.util.text")

local M = {}

---@class Scrape
---@field values table<string, number>
---@field weights? table<string, number> for a share, what it is a share of
---@field withdrawn? string[] figures whose values, the earlier ones too, have proved to be false

---@class ServerRounds
---@field private scrapes table<string, Scrape> of the open round, by source
local Rounds = {}
Rounds.__index = Rounds

---@return ServerRounds
function M.new()
  return setmetatable({ scrapes = {} }, Rounds)
end

---@return Scrape round without values if none was open
function Rounds:close()
  local round, parts = { values = {}, weights = {}, withdrawn = {} }, {}
  for _, source in ipairs(text.sorted_keys(self.scrapes)) do
    local scrape = self.scrapes[source]
    for name, value in pairs(scrape.values) do
      parts[name] = parts[name] or {}
      table.insert(parts[name], { value = value, weight = scrape.weights and scrape.weights[name] })
    end
    lists.append(round.withdrawn, scrape.withdrawn)
  end
  for name in pairs(parts) do
    round.values[name], round.weights[name] = server_figures.combine(name, parts[name])
  end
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
