local json = require("benchlua.util.json")

describe("json", function()
  it("writes sorted keys, exact numbers and no bare NaN", function()
    local value = { b = 0.1, a = 1766000000.123456, c = 0 / 0, d = 1e14, e = -0.005, f = 1 / 3, g = "a/b" }
    local expected = '{"a":1766000000.123456,"b":0.1,"c":null,"d":100000000000000,"e":-0.005,'
      .. '"f":0.3333333333333333,"g":"a/b"}'
    assert.equal(expected, json.encode(value))
  end)

  it("writes any bytes as valid text", function()
    assert.equal('"12345678\\"\\\\\\n\\u0001€\239\191\189x"', json.encode('12345678"\\\n\1€\255x'))
  end)

  it("keeps empty arrays and objects apart, but not those inside strings", function()
    local source = '{"a":[],"b":{},"c":"[] \\" []","d":[[],"",[]],"e":"\\\\","f":[]}'
    assert.equal(source, json.encode(json.decode(source)))
  end)

  it("reads and skips strings as lua-cjson does, wherever their escapes fall", function()
    local cjson, read = require("cjson"), require("benchlua.json_reader")
    local pieces = {
      "a",
      "n",
      "some words ",
      "é",
      "\\n",
      '\\"',
      "\\\\",
      "\\\\",
      "\\t",
      "\\/",
      "\\u00e9",
      "\\ud83d\\ude00",
    }
    local faults, rng = { '"', "\\x", "\\u12" }, require("benchlua.api.rng").new(1)
    for round = 1, 4000 do
      local parts = {}
      for i = 1, rng:int(1, 90) do
        parts[i] = pieces[rng:int(1, round % 3 == 0 and #pieces or 9)]
      end
      if round % 2 == 0 then parts[rng:int(1, #parts)] = faults[rng:int(1, #faults)] end
      local source = '{"a":"' .. table.concat(parts) .. '","b":1}'
      local valid, expected = pcall(cjson.decode, source)
      assert.same(valid and { true, expected } or {}, { read(source) }, source)
      assert.same(valid and { true, { b = 1 } } or {}, { read(source, nil, nil, { b = true }, 1) }, source)
    end
  end)

  it("reads numbers exactly, and tables of any size", function()
    assert.same(
      { 0, 7, -1, 1e15, 1234567890123456789, 0.1, 25 },
      json.decode("[0,7,-1,1000000000000000,1234567890123456789,0.1,2.5E1]")
    )
    for size = 30, 66 do
      local list, object = {}, {}
      for i = 1, size do
        list[i], object["k" .. i] = i, i
      end
      assert.same({ list, object }, json.decode(json.encode({ list, object })))
    end
    assert.same({ a = 2 }, json.decode('{"a":1,"a":2}'))
    for _, broken in ipairs({ "", "[1,]", "[1 2]", '{"a":1,}', '{"a"}', "[1]]", "tru", "-", '"a' }) do
      assert.is_string(select(2, json.decode(broken)), broken)
    end
  end)

  it("can read only some members", function()
    local decode = json.decoder_of({ "id", "events" })
    assert.same(
      { id = 1, events = { { id = 2 } } },
      decode('{"x":{"id":0},"events":[{"id":2,"y":3}],"id":1,"z":4}')
    )
    assert.same({}, decode('{"x":"id"}'))
  end)

  it("reads null as nil", function()
    assert.same({ a = { b = 1 } }, json.decode('{"a":{"b":1,"c":null},"d":null}'))
  end)

  it("reads half a surrogate pair as the replacement character", function()
    assert.same({ "\239\191\189 😀 \\ud83d" }, json.decode('["\\ud83d \\ud83d\\ude00 \\\\ud83d"]'))
  end)

  it("takes what lenient writers write, and keeps empty arrays there too", function()
    local value = json.decode('[NaN,-Infinity,0x10,+1,007,"a\tb",[],{}]\0')
    assert.equal('[null,null,16,1,7,"a\\tb",[],{}]', json.encode(value))
    assert.is_table(json.decode(("[0,1,2,3,4,5,6,7,8,9,"):rep(1000) .. "0" .. ("]"):rep(1000)))
    assert.matches("nested", select(2, json.decode(("["):rep(1001) .. ("]"):rep(1001))))
  end)

  it("says why text is not JSON", function()
    local value, why = json.decode('{"a":[],"b":')
    assert.is_nil(value)
    assert.matches("character 13", why)
  end)

  it("writes a shape's keys first, as null when they are nil", function()
    assert.equal('{"z":1,"y":null,"a":2}', json.encode(json.shape({ "z", "y" })({ z = 1, a = 2 })))
  end)

  it("leaves out what is collected from a weak table while it writes", function()
    local weak, numbered = setmetatable({}, { __mode = "v" }), {}
    for i = 1, 100000 do
      numbered[i + 0.5] = true -- writing such keys makes garbage, and so runs the collector
    end
    local pause, step = collectgarbage("setpause", 101), collectgarbage("setstepmul", 10000)
    finally(function()
      collectgarbage("setpause", pause)
      collectgarbage("setstepmul", step)
    end)
    collectgarbage()
    weak.a = numbered
    for i = 1, 10 do
      weak["z" .. i] = {}
    end
    assert.is_nil(json.encode(weak):find("null"))
  end)

  it("refuses a table that holds itself", function()
    local loop = {}
    loop.loop = loop
    assert.error_matches(function()
      json.encode(loop)
    end, "holds itself")
  end)
end)
