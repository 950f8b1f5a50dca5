local dates = require("benchlua.datasets.shared.dates")
local numbers = require("benchlua.datasets.shared.numbers")

describe("numbers in a table", function()
  it("follow the file's decimal mark", function()
    for _, case in ipairs({
      { "1,234", ".", 1234 },
      { "1,234", ",", 1.234 },
      { "1.234.567,5", ",", 1234567.5 },
      { "1,234,567.5", nil, 1234567.5 },
      { "1\194\160234\194\160567", nil, 1234567 },
      { "1'234", nil, 1234 },
      { "0,125", nil, 0.125 },
      { "3.74E+02", ".", 374 },
      { "12.0", nil, 12 },
    }) do
      assert.equal(case[3], (numbers.read(case[1], case[2])))
    end
  end)

  it("are refused when they read two ways, or are no number", function()
    assert.matches("decimal_mark", select(2, numbers.read("1.234")))
    for _, cell in ipairs({ "", "nan", "inf", "0x10", "1e999", "#DIV/0!", "12,5", "1,2345", "about 3" }) do
      assert.is_nil((numbers.read(cell, ".")), cell)
    end
  end)
end)

describe("dates", function()
  it("give the same time in each spelling", function()
    for _, case in ipairs({
      { "2024-03-01 00:00:01.5" },
      { "2024-03-01T00:00:01.5Z" },
      { "2024-02-29T19:00:01.5-05:00" },
      { "2024/03/01 0:00:01,5" },
      { "01.03.2024 00:00:01.5" },
      { "1 Mar 2024 00:00:01.5 UTC" },
      { "March 1, 2024, 12:00:01.5 AM" },
      { "01/Mar/2024:00:00:01.5 +0000" },
      { "3/1/2024 00:00:01.5", "mdy" },
      { "1/3/24 00:00:01.5", "dmy" },
    }) do
      local read = dates.reader(case[2])
      local start = read("2024-02-28 23:59:59")
      assert.equal(86402.5, read(case[1]) - start, case[1])
    end
  end)

  it("refuse what is no time", function()
    for _, cell in ipairs({ "Total", "2024-13-01 00:00:00", "2024-01-01 25:00:00", "15:46.7", "2024-01-01" }) do
      assert.is_nil((dates.reader()(cell)), cell)
    end
  end)
end)
