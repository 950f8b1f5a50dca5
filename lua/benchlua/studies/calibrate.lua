-- Raises three kinds of load on the mock until the client's own verdict turns against it.
local load = require("benchlua.run.scenario_file")
local log = require("benchlua.util.log")
local mock = require("benchlua.run.mock")
local runs = require("benchlua.run.lifecycle")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")

local calibrate = {}

-- A mock that is slower than this has reached its own limit, and says no more about the client's.
local MOCK_SLACK = 1.25

local SOURCE = [[
local bl = require("benchlua")
return bl.scenario({
  target = { backend = "openai", model = "mock", tokenizer = false },
  dataset = bl.datasets.random({ input_tokens = bl.param("input", 0), output_tokens = bl.param("output", 0) }),
  load = { arrivals = bl.arrivals.constant() },
  max_in_flight = bl.param("most"),
  scrape = false,
})
]]

---@class Ladder
---@field name string
---@field words string
---@field first integer the lowest step; each further one is twice the last
---@field ttft_s number
---@field itl_s number
---@field input integer
---@field output integer
---@field rate fun(step: integer): number arrivals a second

---@type Ladder[]
-- stylua: ignore
local LADDERS = {
  { name = "streams", words = "open streams", first = 1000, ttft_s = 0.5, itl_s = 0.5, input = 32, output = 4,
    rate = function(streams) return streams / 2 end },
  { name = "events_per_s", words = "stream events a second", first = 12500, ttft_s = 0.02, itl_s = 0.02, input = 32,
    output = 50, rate = function(events) return events / 50 end },
  { name = "requests_per_s", words = "requests a second", first = 1000, ttft_s = 0.05, itl_s = 0, input = 700,
    output = 1, rate = function(requests) return requests end },
}

---@class Reach
---@field name string
---@field words string
---@field reached? integer the highest step that was measured truthfully
---@field limited_by "client"|"mock"|"descriptors"|"ceiling"
---@field reason? string the verdict on the step above
---@field lag_p99_ms? number this and the rest are of the step that was reached
---@field stamp_error_p99_ms? number
---@field cores? number that the client used
---@field rss_mb? number

---@param ladder Ladder
---@param step integer
---@param seconds number
---@param most integer requests in flight
---@return table summary
local function try(ladder, step, seconds, most)
  log.note("trying %s %s", text.thousands(step), ladder.words)
  local reply_s = ladder.ttft_s + ladder.itl_s * (ladder.output - 1)
  local scenario = load.source(SOURCE, "calibrate", {
    params = { input = ladder.input, output = ladder.output, most = most },
    rate = ladder.rate(step),
    duration = reply_s + seconds,
  })
  local url = mock.start({ ttft = ladder.ttft_s, itl = ladder.itl_s, cache_blocks = 0 })
  local result = runs.run(scenario, { out = false, mock_url = url, quiet = true })
  result.summary.reply_s = reply_s
  return result.summary
end

---@param summary table
---@return "client"|"mock"?
local function limit_shown_by(summary)
  if not summary.verdict.valid then return "client" end
  local all_ok = summary.requests.ok > 0 and summary.requests.failed + summary.requests.unsent == 0
  return not (all_ok and summary.metrics.e2el_ms.p50 < summary.reply_s * 1000 * MOCK_SLACK) and "mock" or nil
end

---@param ladder Ladder
---@param options { seconds: number, steps: integer, in_flight: integer }
---@return Reach
local function climb(ladder, options)
  local reach = { name = ladder.name, words = ladder.words, limited_by = "ceiling" }
  for rung = 0, options.steps - 1 do
    local step = ladder.first * 2 ^ rung
    if ladder.rate(step) * (ladder.ttft_s + ladder.itl_s * (ladder.output - 1)) * 1.1 > options.in_flight then
      reach.limited_by = "descriptors"
      break
    end
    local summary = try(ladder, step, options.seconds, options.in_flight)
    -- One hiccup is not this machine's limit.
    if limit_shown_by(summary) and not system.interrupted() then
      summary = try(ladder, step, options.seconds, options.in_flight)
    end
    if system.interrupted() then break end
    if limit_shown_by(summary) then
      reach.limited_by, reach.reason = limit_shown_by(summary), (summary.verdict.findings[1] or {}).message
      break
    end
    local client = summary.client
    -- A process keeps its memory, so only the first ladder's is its own.
    reach.reached, reach.rss_mb = step, ladder == LADDERS[1] and client.rss_mb or nil
    reach.cores = client.cpu_s / (summary.duration_s - summary.reply_s)
    reach.lag_p99_ms, reach.stamp_error_p99_ms = client.lag_ms.p99, client.stamp_error_ms.p99
  end
  return reach
end

---@param options { seconds: number, steps: integer, in_flight: integer }
---@return Reach[]
function calibrate.run(options)
  local reaches = {}
  for _, ladder in ipairs(LADDERS) do
    reaches[#reaches + 1] = not system.interrupted() and climb(ladder, options) or nil
  end
  return reaches
end

return calibrate
