local decode_borrowed = require("benchlua.reply.frame_json")
local json = require("benchlua.util.json")
local rng = require("benchlua.api.rng")

local FRAMES = {
  '{"id":"c-1","choices":[{"index":0,"delta":{"content":"a\\n\\"b\\\\"},"finish_reason":null}],"usage":null}',
  '{"choices": [], "usage": {"prompt_tokens": 12, "rate": -1.5e3, "ok": true, "big": 12345678901234567890}}',
  '[{"a":"é#"},0,"",{"#":1}]',
  '{"a":1,"a":"twice","b" :"\\u00e9"}',
  '{"te\\u0078t":"\\u003c\\u4f60\\ud83d\\ude00\\u0000\\/","\\u0023":"\\u0022"}',
}

describe("borrowed events", function()
  it("equal the full parser's, for any damage to a frame", function()
    local random = rng.new(7)
    local pieces = { '"', "\\", ":", ",", "0", "7", "-", ".", "e", "#", " ", "}", "]", "\0", "inf", "x", "" }
    local valid = 0
    for _ = 1, 20000 do
      local text = random:choice(FRAMES)
      for _ = 1, random:int(0, 2) do
        local at = random:int(1, #text)
        text = text:sub(1, at - random:int(0, 1)) .. random:choice(pieces) .. text:sub(at + 1)
      end
      local expected = json.encode((json.decode(text)))
      assert.equal(expected, json.encode(decode_borrowed(text, #text) or (json.decode(text))), text)
      valid = valid + (expected ~= "null" and 1 or 0)
    end
    assert.is_true(valid > 5000 and valid < 15000)
  end)

  it("reuse one table for frames that differ only in their values", function()
    package.loaded["benchlua.reply.frame_json"] = nil
    local decode = require("benchlua.reply.frame_json")
    local first = decode('{"text":"a","n":1}', 18)
    assert.equal(first, decode('{"text":2,"n":"b"}', 18))
    assert.same({ text = 2, n = "b" }, first)
  end)

  it("are also made of frames whose text is escaped, as Go's and Python's servers send it", function()
    package.loaded["benchlua.reply.frame_json"] = nil
    local decode = require("benchlua.reply.frame_json")
    local text = [[{"text":"\u003cb\u003e \u4f60\u597D \ud83d\ude00"}]]
    assert.same({ text = "<b> 你好 😀" }, decode(text, #text))
  end)

  it("keep their own values when outlines take turns, however many", function()
    package.loaded["benchlua.reply.frame_json"] = nil
    local decode = require("benchlua.reply.frame_json")
    for outlines = 2, 12 do
      for turn = 1, 4 * outlines do
        local frame = { id = "c" .. turn, ["key" .. turn % outlines] = turn }
        local text = json.encode(frame)
        assert.same(frame, decode(text, #text))
        if turn % 3 == 0 then assert.is_nil(decode('{"id":"\\ud83d"}', 15)) end
      end
    end
  end)
end)
