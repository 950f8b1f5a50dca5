local fields = require("benchlua.record.fields")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local line = require("benchlua.record.line")
local observation = require("benchlua.record.observation")
local records = require("support.records")

describe("a record's fields", function()
  it("are those of the published schema", function()
    local path = "docs/schema/request.schema.json"
    if os.getenv("REWRITE_SCHEMA") then fs.write(path, json.pretty(fields.schema()) .. "\n") end
    assert.same(fields.schema(), json.decode(fs.read(path)))
  end)

  it("are each written, read back, and refused with another type", function()
    local samples = { number = 1.5, integer = 2, string = "a", boolean = true, object = {} }
    for _, field in ipairs(fields.LIST) do
      local record = records.reply()
      record[field.name] = field.schema.items and { samples[field.schema.items.type] }
        or samples[field.schema.type]
      local text = require("string.buffer").new()
      line.put(text, record)
      local read = json.decode(text:get())
      assert.same(record[field.name], read[field.name])
      assert.is_true(line.is_record(read))
      read[field.name] = field.schema.type == "string" and 1 or "a"
      assert.is_false(line.is_record(read))
    end
  end)
end)

describe("an slo", function()
  local function met(slo, changes)
    local record = records.reply({ frames = 5 })
    for name, value in pairs(changes) do
      record[name] = value or nil
    end
    return observation.new(records.run({ slo = slo })):read(record).good
  end

  it("is missed by a reply that never reached what it limits", function()
    assert.is_true(met({ ttfa = 1 }, {}))
    assert.is_false(met({ ttfa = 1 }, { ttfa_ms = false }))
    assert.is_true(met({ ttft = 1 }, { ttfa_ms = false }))
    assert.is_false(met({ e2el = 1 }, { ttft_ms = false, ttfa_ms = false, e2el_ms = false, itl_ms = {} }))
  end)

  it("takes an unstreamed reply's end for its first token, but not for its pace or its answer", function()
    local whole = { ttft_ms = false, ttfa_ms = false, itl_ms = {} }
    assert.is_true(met({ ttft = 1, ttfa = 1, e2el = 1 }, whole))
    assert.same({ false, false }, { met({ tpot = 1 }, whole), met({ itl = 1 }, whole) })
    whole.reasoning_tokens = 5
    assert.same({ true, false }, { met({ ttft = 1 }, whole), met({ ttfa = 1 }, whole) })
    whole.silent = true
    assert.same({ false, true }, { met({ ttft = 1 }, whole), met({ e2el = 1 }, whole) })
  end)

  it("has no pace to miss in a reply of one token", function()
    assert.is_true(met({ tpot = 0.001, itl = 0.001 }, { e2el_ms = 100, itl_ms = {}, output_tokens = 1 }))
  end)
end)
