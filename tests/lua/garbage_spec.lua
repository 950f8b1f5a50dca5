local garbage = require("benchlua.native.garbage")

---@return number kb by which the heap may now grow before the next collection
local function allowance_kb()
  collectgarbage()
  local percent = collectgarbage("setpause", 200)
  return collectgarbage("count") * (percent - 100) / 100
end

describe("the pause between collections", function()
  after_each(function()
    garbage.set_pace(0)
    collectgarbage()
  end)

  it("lets a heap double under few requests, also after many", function()
    garbage.set_pace(1e5)
    allowance_kb()
    garbage.set_pace(10)
    assert.near(1, allowance_kb() / collectgarbage("count"), 0.05)
  end)

  it("allows 16 MB under many, and never less than the heap holds", function()
    garbage.set_pace(1e5)
    assert.near(1, allowance_kb() / math.max(16 * 1024, collectgarbage("count")), 0.05)
    local held = ("x"):rep(64 * 2 ^ 20)
    assert.near(1, allowance_kb() / collectgarbage("count"), 0.05)
    assert.is_true(collectgarbage("count") > #held / 1024)
  end)
end)
