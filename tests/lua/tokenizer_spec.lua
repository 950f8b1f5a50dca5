-- The expected values are those of PyPI's `tokenizers` 1.0.0.
local json = require("benchlua.util.json")
local native = require("benchlua.native.tokenizer")

local function load(config)
  return assert(native.load(json.encode(config)))
end

local function normalized(normalizer, text)
  local vocab = {}
  for byte = 0, 255 do
    vocab[("<0x%02X>"):format(byte)] = byte
  end
  local model = { type = "BPE", vocab = vocab, merges = json.array({}), byte_fallback = true }
  return string.char(unpack(load({ normalizer = normalizer, model = model }):encode(text)))
end

local function unigram(dash, dashes)
  local vocab = ('[["▁", -2.0122928619384766], ["-", %s], ["---", %s]]'):format(dash, dashes)
  return native.load('{"model": {"type": "Unigram", "vocab": ' .. vocab .. "}}")
end

describe("tokenizer", function()
  it("orders equal Unigram paths as T5 does", function()
    local tokenizer = assert(unigram("-5.129043102264404", "-12.130167007446289"))
    assert.same({ 0, 2, 2, 1, 2 }, tokenizer:encode("▁----------"))
  end)

  it("reads scores in any JSON spelling, and refuses others", function()
    assert.same({ 2 }, assert(unigram("-1e+1", "-299E-1")):encode("---"))
    assert.same({ 1, 1, 1 }, assert(unigram("-10", "-30.10000000000000000000000009")):encode("---"))
    for _, score in ipairs({ "-", "1.", "1e", "1e999", "nan" }) do
      assert.matches("expected a number", select(2, unigram(score, "0")))
    end
  end)

  it("tells a file that ends inside an escape from one with a wrong escape", function()
    local start, escapes = '{"model": {"type": "Unigram", "vocab": [["', [[\n\u00e9\ud83d\ude00]]
    for size = 0, #escapes do
      assert.matches("cut short at line 1", select(2, native.load(start .. escapes:sub(1, size))))
    end
    assert.matches("a valid escape", select(2, native.load(start .. '\\q", 0]]}}')))
  end)

  it("strips the marks of Unicode 9", function()
    assert.equal("e\u{1DF6}", normalized({ type = "StripAccents" }, "e\u{301}\u{1CF2}\u{11C31}\u{1DF6}"))
  end)

  it("strips the accents and controls of Unicode 8 for BERT", function()
    local text = "É\u{1734}\u{200B}\u{11C31}\u{13431}"
    assert.equal("e\u{11C31}\u{13431}", normalized({ type = "BertNormalizer" }, text))
  end)

  it("takes punctuation from Unicode 8 only where it joins pieces", function()
    for behavior, pieces in pairs({ Isolated = 3, Contiguous = 1 }) do
      local tokenizer = load({
        pre_tokenizer = { type = "Punctuation", behavior = behavior },
        model = { type = "WordPiece", vocab = { ["[UNK]"] = 0 }, unk_token = "[UNK]" },
      })
      assert.equal(pieces, tokenizer:count("a\u{2E4F}a"))
    end
  end)

  it("decodes an added token as it is normalized", function()
    local tokenizer = load({
      normalizer = { type = "Lowercase" },
      added_tokens = { { id = 1, content = "Hello", normalized = true } },
      model = { type = "BPE", vocab = { a = 0 }, merges = json.array({}) },
    })
    assert.equal("hello", tokenizer:decode(tokenizer:encode("HELLO")))
  end)

  it("decodes added tokens as bytes only if a byte-level vocabulary has them", function()
    local tokenizer = load({
      added_tokens = { { id = 0, content = "Ġa" }, { id = 1, content = "ü" } },
      model = { type = "BPE", vocab = { ["Ġa"] = 0 }, merges = json.array({}) },
      decoder = { type = "ByteLevel" },
    })
    assert.equal("ü a", tokenizer:decode({ 1, 0 }))
  end)
end)
