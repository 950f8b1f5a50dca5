-- lua-host tokenizer_driver.lua TOKENIZER TEXTS: a line of [ids, decoded] for each line of JSON text.
local json = require("benchlua.util.json")

local name, texts = arg[1], arg[2]
local tokenizer = require("benchlua.text.locate").named(name)
print(tokenizer.special_count)
for line in io.lines(texts) do
  local ids = json.array(tokenizer:encode(json.decode(line)))
  print(json.encode({ ids, tokenizer:decode(ids) }))
end
