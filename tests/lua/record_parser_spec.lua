local json = require("benchlua.util.json")
local parse = require("benchlua.results.record_parser")

local LINE = '{"index":%s,"phase":"measure","ok":true,"error":null,"due_s":%s,"sent_s":1,"end_s":2,'
  .. '"tags":{"a\\"]]":%s},"itl_ms":[%s]}'

describe("the parser of records", function()
  it("reads a line of a known outline as the JSON parser does", function()
    for _, values in ipairs({
      { "1", "0.5", '"x"', "1,2.5" },
      { "2", "1234.567891", '"y\\n"', "0.001,0,17.125,1e-3,-2" },
      { "3", "0.30000000000000004", '"\\u00e9"', "" },
      { "4", "1e2", '""', "" },
      { "5", "7", '"z"', " 1, 2 " },
    }) do
      local line = LINE:format(unpack(values))
      assert.same(json.decode(line), parse(line))
      assert.equal(json.encode(json.decode(line)), json.encode(parse(line)))
    end
  end)

  it("rounds every decimal as strtod does", function()
    local gaps = {}
    for i = 1, 5000 do
      gaps[i] = ("%.6f"):format(i * i * 0.731977)
    end
    local line = LINE:format(1, 1, '"x"', table.concat(gaps, ","))
    parse(line)
    assert.same(json.decode(line).itl_ms, parse(line).itl_ms)
  end)

  it("refuses a damaged line of a known outline", function()
    local sound = LINE:format(1, 1, '"x"', "1")
    assert.is_table(parse(sound))
    for _, line in ipairs({
      LINE:format(1, '"1"', '"x"', "1"),
      LINE:format(1, "1e999", '"x"', "1"),
      LINE:format(1, 1, 7, "1"),
      LINE:format(1, 1, '"x"', "1,"),
      LINE:format(1, 1, '"x"', "1,null,2"),
      LINE:format(1, 1, '"x"', "1e999"),
      sound:sub(1, -2),
      sound .. "x",
    }) do
      assert.is_nil(parse(line), line)
    end
  end)

  it("gives each record tables of its own", function()
    local line = LINE:format(1, 1, '"x"', "1")
    parse(line)
    assert.is_false(rawequal(parse(line).tags, parse(line).tags))
  end)
end)
