local bl = require("benchlua")
local fs = require("benchlua.native.fs")
local log = require("benchlua.util.log")

local function open(content, extension, options)
  local stem = os.tmpname()
  local path = stem .. extension
  assert(fs.write(path, content))
  local opened, rows = pcall(bl.rows, path, options)
  os.remove(path)
  os.remove(stem)
  return opened and rows or nil, not opened and tostring(rows):sub(#path + 1) or nil, path
end

local function all(...)
  local rows, list = assert(open(...)), {}
  for i = 1, rows:count() do
    list[i] = rows:get(i)
  end
  return list
end

local function refusal(...)
  return (select(2, open(...)))
end

describe("bl.rows", function()
  setup(function()
    log.quiet = true
  end)
  teardown(function()
    log.quiet = false
  end)

  it("reads JSON in each of its layouts", function()
    for _, content in ipairs({
      '[{"a":1},{"a":2}]',
      '[\n {"a": 1},\n {"a": 2},\n]\n',
      '{"a":1}\r\n\r\n{"a":2}',
      '{\n "a": 1\n}\n{\n "a": 2\n}\n',
      '\239\187\191{"a":1}\n\239\187\191{"a":2}\n',
      '{"version": 1, "data": [{"a":1},{"a":2}]}',
    }) do
      assert.same({ { a = 1 }, { a = 2 } }, all(content, ".json"))
      assert.same({ { a = 1 }, { a = 2 } }, all(content, ""))
    end
    assert.same({ { 1, 2 }, { 3 } }, all("[1,2]\n[3]\n", ".jsonl"))
  end)

  it("gives a row's text and place, and nil past the end", function()
    local rows, _, path = assert(open('\n{"a": 1}\n\n{"a": 2}\n', ".jsonl"))
    assert.equal('{"a": 2}', rows:raw(2))
    assert.matches("%.jsonl:4$", rows:where(2))
    assert.is_nil(path and rows:get(3))
    assert.is_nil(rows:get(0))
    assert.error_matches(function()
      rows:get(1.5)
    end, "whole number")
  end)

  it("finds a table's separator and header", function()
    for _, content in ipairs({
      'city,note\nOslo,"a, b"\nRome,c\n',
      "city;note\r\nOslo;a, b\r\n;\r\nRome;c",
      "city\tnote\rOslo\ta, b\rRome\tc\r",
      "sep=;\ncity;note\nOslo;a, b\nRome;c\n",
      'My cities\n\ncity,note\nOslo,"a, b"\nRome,c\n',
      'My cities,\n,\ncity,note\nOslo,"a, b"\nRome,c\n',
      '"city", "note" ,\nOslo, "a, b",\nRome ,c,\n',
      'city,note\nOslo,"a, b"\ncity,note\nRome,c\n',
    }) do
      assert.same({ { city = "Oslo", note = "a, b" }, { city = "Rome", note = "c" } }, all(content, ".csv"))
    end
  end)

  it("takes the header's line where a title looks like a header", function()
    assert.same({ { a = "1", b = "2" } }, all("from,export\na,b\n1,2\n", ".csv", { header_line = 2 }))
  end)

  it("keeps commas in a table of one column, and quotes and line breaks in a cell", function()
    local rows = all('Prompt\r\nHello, you\r\n"Say ""hi""\r\nnow"\r\nA 5" nail\r\n', ".csv")
    assert.same(
      { "Hello, you", 'Say "hi"\nnow', 'A 5" nail' },
      { rows[1].prompt, rows[2].prompt, rows[3].Prompt }
    )
  end)

  it("reads text by lines, also one that opens with a bracket", function()
    assert.same({ "[INST] a, b", "  c" }, all("[INST] a, b \r\n \r\n  c", ".txt"))
  end)

  it("names the line and the cause of a broken row", function()
    for _, case in ipairs({
      { '{"a":1}\n{"a":2\n{"a":3}\n', ".jsonl", "^:2: the row that starts here breaks at line 3" },
      { '{"a":1}\r\n{"a":"x', ".jsonl", "^:2: .*cut short" },
      { "{'a':1}", ".jsonl", "^:1: .*double quotes" },
      { '{"a":NaN}', ".jsonl", "^:1: .*NaN" },
      { '[{"a":1},\n{"a":2}\n', ".json", "^:3: .*cut short" },
      { '[{"a":1}\n{"a":2}]', ".json", "^:2: expected a comma" },
      { "<!DOCTYPE html>", ".json", "^:1: this is HTML" },
      { "id,prompt\n1,a\n2,b, c\n", ".csv", "^:3: the header has 2 columns, but this row has 3" },
      { 'id,prompt\n1,"a\nb"\n2\n', ".csv", "^:4: the header has 2 columns, but this row has 1" },
      { 'id,prompt\n1,"a\n2,b\n', ".csv", "^:2: .*never closed" },
      { "one\ntwo\0\n", ".txt", "^:2: .*NUL" },
      { "é\n\207\240\232\226\229\242\n", ".txt", "^:2: is not UTF%-8.*encoding" },
      { "PAR1\21\4", ".parquet", "^: is a Parquet file; convert it with: python3" },
      { "PK\3\4", ".xlsx", "save the sheet as CSV" },
      { "\31\139\8\0\0\0\0\0", ".gz", "cut short" },
    }) do
      assert.matches(case[3], refusal(case[1], case[2]))
    end
  end)

  it("reads a named encoding, and refuses an unknown one", function()
    assert.same({ "Привет" }, all("\207\240\232\226\229\242", ".txt", { encoding = "WINDOWS-1251" }))
    assert.matches("iconv %-l", refusal("a", ".txt", { encoding = "nonesuch" }))
  end)

  it("holds its limits on nesting and on a row's size", function()
    local function nested(depth)
      return '{"a":' .. ("["):rep(depth - 1) .. ("]"):rep(depth - 1) .. "}"
    end
    assert.equal(1, #all(nested(100), ".jsonl"))
    assert.matches("^:1: nested over the limit of 100", refusal(nested(101), ".jsonl"))
    assert.matches("^:2: .*limit of 64 MiB", refusal('1\n"' .. ("x"):rep(2 ^ 26) .. '"', ".jsonl"))
  end)
end)
