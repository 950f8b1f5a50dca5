local bl = require("benchlua")

local function reply(text, calls)
  return { text = text, reasoning = "", tool_calls = calls or {} }
end

describe("bl.checks.json_schema", function()
  local check = bl.checks.json_schema([[{
    "type": "object", "required": ["name", "tags"], "additionalProperties": false,
    "$defs": { "tag": { "enum": ["a", "b"] } },
    "properties": {
      "name": { "type": "string", "maxLength": 2 },
      "age": { "anyOf": [{ "type": "integer", "minimum": 0 }, { "type": "null" }] },
      "tags": { "type": "array", "items": { "$ref": "#/$defs/tag" }, "uniqueItems": true }
    } }]])

  it("takes what fits, after any reasoning", function()
    assert.is_true(check(reply('<think>{</think> {"name": "éé", "age": null, "tags": []}'), {}))
    assert.is_true(check(reply('{"name": "", "age": 3, "tags": ["b", "a"]}'), {}))
  end)

  for text, problem in pairs({
    ['{"name": "a", "tags": [] '] = "not JSON",
    ['{"name": "a", "tags": [], "age": NaN}'] = "not JSON",
    ['```json\n{"name": "a", "tags": []}\n```'] = "not JSON",
    ["[]"] = "$ is of type array, not object",
    ['{"name": "a"}'] = "$ lacks `tags`",
    ['{"name": "a", "tags": {}}'] = "$.tags is of type object",
    ['{"name": null, "tags": []}'] = "$.name is of type null",
    ['{"name": "abc", "tags": []}'] = "$.name breaks maxLength = 2",
    ['{"name": "a", "tags": ["a", "c"]}'] = "$.tags[1] is not one of",
    ['{"name": "a", "tags": ["a", "a"]}'] = "uniqueItems",
    ['{"name": "a", "tags": [], "age": 1.5}'] = "$.age fits none",
    ['{"name": "a", "tags": [], "more": false}'] = "$.more is not allowed",
  }) do
    it("refuses " .. text, function()
      local passed, why, code = check(reply(text), {})
      assert.same({ false, "malformed" }, { passed, code })
      assert.matches(problem, why, 1, true)
    end)
  end
end)

describe("bl.checks.tool_calls", function()
  local parameters = { type = "object", required = { "city" } }
  local request =
    { tools = { { type = "function", ["function"] = { name = "find", parameters = parameters } } } }
  local function passes(name, arguments)
    return (bl.checks.tool_calls()(reply("", { { name = name, arguments = arguments } }), request))
  end

  it("wants an offered tool and arguments that fit it", function()
    assert.is_true(passes("find", '{"city": "Oslo"}'))
    assert.same(
      { false, false, false },
      { passes("seek", '{"city": 1}'), passes("find", "{}"), passes("find", "{") }
    )
  end)

  it("wants a call only where one is required, and no markup of one", function()
    assert.is_true(bl.checks.tool_calls()(reply("Oslo."), request))
    assert.is_false(bl.checks.tool_calls({ required = true })(reply("Oslo."), request))
    assert.is_false(bl.checks.tool_calls()(reply("Oslo."), { tool_choice = "required" }))
    assert.is_false(bl.checks.tool_calls()(reply('<tool_call>{"name": "find"'), request))
  end)
end)

describe("bl.checks.answer", function()
  for _, case in ipairs({
    { "So 9 * 2 = $18.", "She sells 9.\n#### 18", true },
    { "Not 18 but 180", 18, false },
    { "It is 1,234,567.0", "1234567", true },
    { "It falls to -5", "-5", true },
    { "pages 3-5", "-5", false },
    { "**PARIS**, of course", "Paris", true },
    { "A comparison", "Paris", false },
    { "<think>Paris?</think>Rome", "Paris", false },
    { "首都是北京。", "北京", true },
    { "NYC", { "New York", "NYC" }, true },
    { "No.", false, false },
    { "False.", false, true },
  }) do
    it(("judges %s"):format(case[1]), function()
      assert.equal(case[3], (bl.checks.answer("gold")(reply(case[1]), {}, { Gold = case[2] })))
    end)
  end

  it("names a field that the row lacks", function()
    assert.matches(
      "no `gold`.* it has question",
      select(2, bl.checks.answer("gold")(reply("a"), {}, { question = "" }))
    )
  end)
end)

describe("bl.checks.no_loops", function()
  local function passes(text)
    return (bl.checks.no_loops()(reply(text)))
  end

  it("finds a phrase, a word or a sign that goes on and on", function()
    local phrase = "The code is the code that I was told, and so "
    for _, text in ipairs({
      "Well. " .. phrase:rep(5) .. "The co",
      ("!"):rep(64),
      ("的"):rep(30),
      phrase:rep(9) .. "Done.",
    }) do
      assert.is_false(passes(text), text)
    end
  end)

  it("leaves lists, tables and verse alone", function()
    local list = {}
    for i = 1, 40 do
      list[i] = ("- item number %d is in stock"):format(i)
    end
    assert.is_true(passes(table.concat(list, "\n")))
    assert.is_true(passes("| a |\n|" .. ("-"):rep(80) .. "|\n| 1 |"))
    assert.is_true(passes(assert(io.open("datasets/verse.txt")):read("*a")))
  end)
end)

describe("verify's test of a worsening", function()
  it("is Fisher's exact test", function()
    local p_value = require("benchlua.verify.summary").p_value
    assert.near(1 / 70, p_value(0, 4, 4, 4), 1e-12)
    assert.near(17 / 70, p_value(1, 4, 3, 4), 1e-12)
    assert.near(1, p_value(100, 100, 400, 400), 1e-9)
  end)
end)
