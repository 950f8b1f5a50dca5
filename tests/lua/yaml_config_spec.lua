local config = require("benchlua.vllm.flags.config")
local fs = require("benchlua.native.fs")

local function read(content)
  local path = os.tmpname()
  assert(fs.write(path, content))
  local _, settings = pcall(config.read, path)
  os.remove(path)
  return settings
end

describe("a YAML configuration", function()
  it("keeps the text of a flag's value, and types what is inside a map", function()
    assert.same(
      { a = false, b = { "no" }, c = { "1e3" }, d = { "1.10" }, e = { "0" }, f = { "inf" } },
      read('a: no\nb: "no"\nc: 1e3\nd: 1.10\ne: 0\nf: .inf\ng: ~\n')
    )
    assert.same({ x = { '{"a":false,"b":1000,"c":[],"d":{}}' } }, read("x: {a: no, b: 1e3, c: [], d: {}}"))
  end)

  it("has anchors, merges, multi-line text and lists of maps", function()
    assert.same(
      { a = { '{"p":1}' }, b = { '{"p":1,"tools":[{"type":"f"}]}' }, c = { "one: two: three\n" } },
      read("a: &m {p: 1}\nb:\n  <<: *m\n  tools:\n    - type: f\nc: |\n  one: two: three\n")
    )
  end)

  it("reads the loose spellings that release 1.0 read", function()
    for content, words in pairs({
      ["x: run 3: warm # why"] = { "run 3: warm" },
      ["x: @home"] = { "@home" },
      ["x:\n  - ttft: 500\n  - tpot:50"] = { "ttft: 500", "tpot:50" },
      ["x: [ttft: 500, tpot:50]"] = { "ttft: 500", "tpot:50" },
      ["x: {a:1, b:{c:[2]}}"] = { '{"a":1,"b":{"c":[2]}}' },
      ['x: "\\ud83d\\ude00"'] = { "\240\159\152\128" },
      ["# \196\227\186\195\202\192\nx: a"] = { "a" },
      ["\255\254x\0:\0 \0\233\0"] = { "é" },
    }) do
      assert.same({ x = words }, read(content), content)
    end
  end)
end)
