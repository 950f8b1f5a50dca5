local fields = require("benchlua.record.fields")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local line = require("benchlua.record.line")
local records = require("support.records")

describe("a record's fields", function()
  it("are those of the published schema", function()
    local path = "docs/schema/request.schema.json"
    if os.getenv("REWRITE_SCHEMA") then fs.write(path, json.pretty(fields.schema()) .. "\n") end
    assert.same(fields.schema(), json.decode(fs.read(path)))
  end)

  it("are each written, read back, and refused with another type", function()
    local samples = { number = 1.5, integer = 2, string = "a", boolean = true, array = { 1 }, object = {} }
    for _, field in ipairs(fields.LIST) do
      local record = records.reply()
      record[field.name] = samples[field.schema.type]
      local read = json.decode(line.encode(record))
      assert.same(record[field.name], read[field.name])
      assert.is_true(line.is_record(read))
      read[field.name] = field.schema.type == "string" and 1 or "a"
      assert.is_false(line.is_record(read))
    end
  end)
end)
