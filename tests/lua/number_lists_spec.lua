local number_lists = require("benchlua.number_lists")
local series = require("benchlua.explain.series")

describe("a list of numbers", function()
  it("sorts as Lua's own sort does", function()
    for count = 0, 40 do
      local ours, luas = {}, {}
      for i = 1, count do
        ours[i] = (i * 7919 + count) % 13 - 6.5
        luas[i] = ours[i]
      end
      number_lists.sort(ours)
      table.sort(luas)
      assert.same(luas, ours)
    end
  end)

  it("ranks a value after its equals", function()
    local ranks = {}
    for value = 0, 5 do
      ranks[value + 1] = number_lists.rank({ 1, 2, 2, 4 }, value)
    end
    assert.same({ 0, 1, 3, 3, 4, 4 }, ranks)
    assert.equal(0, number_lists.rank({}, 1))
  end)
end)

describe("a series", function()
  it("counts open intervals, less the reversed ones", function()
    local open = series.of(function(add)
      add(0, 10)
      add(10, 20)
      add(5, 15)
      add(14, 12)
    end)
    assert.same(
      { 0, 1, 2, 2, 1, 2, 1, 0 },
      require("benchlua.util.lists").map({ -1, 0, 5, 10, 12, 14, 15, 20 }, function(time)
        return open:at(time)
      end)
    )
    assert.same({ 2, 28 / 20 }, { open.peak, open:mean(0, 20) })
  end)
end)
