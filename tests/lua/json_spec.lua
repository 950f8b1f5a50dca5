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

  it("reads null as nil", function()
    assert.same({ a = { b = 1 } }, json.decode('{"a":{"b":1,"c":null},"d":null}'))
  end)

  it("reads half a surrogate pair as the replacement character", function()
    assert.same({ "\239\191\189 😀 \\ud83d" }, json.decode('["\\ud83d \\ud83d\\ude00 \\\\ud83d"]'))
  end)

  it("says why text is not JSON", function()
    local value, why = json.decode('{"a":[],"b":')
    assert.is_nil(value)
    assert.matches("character 13", why)
  end)

  it("writes a shape's keys first, as null when they are nil", function()
    assert.equal('{"z":1,"y":null,"a":2}', json.encode(json.shape({ "z", "y" })({ z = 1, a = 2 })))
  end)

  it("refuses a table that holds itself", function()
    local loop = {}
    loop.loop = loop
    assert.error_matches(function()
      json.encode(loop)
    end, "holds itself")
  end)
end)
