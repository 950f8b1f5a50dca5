-- However a reply's tokens are hidden, bundled, interleaved or buffered, no figure is both wrong and sound.
local disguises = require("support.disguises")
local exchanges = require("support.exchanges")
local json = require("benchlua.util.json")

-- Set REPLIES for a longer search, which prints its totals.
local REPLIES = tonumber(os.getenv("REPLIES")) or 300
local TOLERANCE = 0.1

--- Behind a proxy that buffers, the first token is late for a user too, so only the pace and the end are known.
local function figures_of(plan)
  return plan.block and { "tpot", "e2el" } or { "tpot", "e2el", "ttft", "ttfa" }
end

---@return string[] wrong
---@return string[] marked
local function survey(honest, buffered)
  local wrong, marked, made = {}, {}, 0
  for seed = 1, REPLIES do
    local frames, plan, truth = disguises.make(seed, honest)
    if (plan.block ~= nil) == buffered then
      local request = { extra = { n = plan.choices } }
      local record = exchanges.play(frames, { backend = plan.backend, exact = plan.exact, request = request })
      plan.block = plan.block and math.min(plan.block, 1e6)
      local function case(what)
        return ("seed %d: %s in %s"):format(seed, what, json.encode(plan))
      end
      assert(record.ok, record.error and case(record.error.message))
      assert(record.output_tokens == truth.tokens, case("the count"))
      for _, name in ipairs(figures_of(plan)) do
        local value = record[name .. "_ms"]
        local right = value and math.abs(value / truth[name] - 1) <= TOLERANCE
        if not (right or record.marks and record.marks[name]) then
          wrong[#wrong + 1] = case(("%s %s for %.2f"):format(name, value, truth[name]))
        end
      end
      made, marked[#marked + 1] = made + 1, record.marks and case(record.unsound)
    end
  end
  if os.getenv("REPLIES") then
    print(("%d replies: %d wrong figures, %d marked"):format(made, #wrong, #marked))
  end
  return wrong, marked, made
end

describe("replies of a known pace", function()
  it("are all right and none is marked, when the server shows what it makes", function()
    local wrong, marked = survey(true, false)
    assert.same({}, { wrong[1], marked[1] })
  end)

  it("are right or marked, and mostly right, when the server disguises its tokens", function()
    local wrong, marked, made = survey(false, false)
    assert.is_nil(wrong[1])
    assert.is_true(#marked < made * 0.2, #marked)
  end)

  it("are right or marked, and mostly marked, behind a proxy that buffers", function()
    local wrong, marked, made = survey(false, true)
    assert.is_nil(wrong[1])
    assert.is_true(#marked > made * 0.7, #marked)
  end)
end)
