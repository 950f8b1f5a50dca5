local lifecycle = require("benchlua.run.lifecycle")
local monitors = require("benchlua.run.monitor")
local scenario_file = require("benchlua.run.scenario_file")

local SOURCE = [[local bl = require("benchlua")
return bl.scenario({ target = { model = "m", tokenizer = false }, load = { requests = 1, %s },
  dataset = function() return "a" end, %s })]]

local function nothing() end

local STATE = { started = 0, in_flight = 0, waiting = 0, cpu_s = 0, held_s = 0, paused_s = 0 }
local WIRE = {
  now = nothing,
  state = function()
    return STATE
  end,
}

---@return number seconds for which the script may sleep after a tick
local function sleep_s(given)
  local scenario = scenario_file.source(SOURCE:format(given.load or "", given.fields or ""), "spec")
  local run = lifecycle.new(scenario, { offline = true, observers = { given.observer } })
  run.client.loop, run.options.server = { wire = WIRE }, given.server
  local workload = run.workloads[1]
  workload.feeder = require("benchlua.workload.feeder").new(workload, workload.stages, {}, 0)
  local monitor = monitors.new(run)
  monitor:tick(given.at_s or 0)
  return monitor.next_s - (given.at_s or 0)
end

describe("the monitor", function()
  it("lets the script sleep for most of a second while nothing follows the run", function()
    assert.near(0.8, sleep_s({}), 1e-9)
    assert.near(0.8, sleep_s({ observer = { request = nothing } }), 1e-9)
  end)

  it("puts off no report for a tick that comes before it", function()
    assert.near(0.3, sleep_s({ at_s = 0.5 }), 1e-9)
  end)

  for name, given in pairs({
    ["a view of its progress"] = { observer = { tick = nothing } },
    ["a reader of its replies"] = { observer = { reply = nothing } },
    ["a server that may end"] = { server = {} },
    ["a check"] = { fields = "check = function() return true end" },
    ["a session"] = { fields = "session = function() end" },
    ["a setup, which may leave tasks running"] = { fields = "setup = function() end" },
    ["a drain, which counts from the last send"] = { load = "drain = 1" },
  }) do
    it("wakes it four times a second for " .. name, function()
      assert.equal(0.25, sleep_s(given))
    end)
  end
end)
