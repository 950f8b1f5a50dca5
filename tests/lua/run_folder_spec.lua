-- Mutated bytes are seldom JSON any more, so this gives the fuzzer's property whole values instead.
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local rebuilds = dofile("tests/fuzz/run_folder_fuzz.lua")

local ODD = { "null", "true", "-1", "0", "0.5", "1e308", "-1e308", '""', '"%s<"', "[]", "[[1]]", '{"a":{}}' }

---Calls back with each member of each table inside `value`.
local function each_member(value, visit)
  for key, member in pairs(value) do
    visit(value, key)
    if type(member) == "table" then each_member(member, visit) end
  end
end

describe("a run's folder", function()
  local scratch = os.tmpname()
  os.remove(scratch)
  teardown(function()
    os.execute(("rm -r '%s'"):format(scratch))
  end)

  for _, seed in ipairs({ "one", "shards" }) do
    it("is read or refused, whatever a field holds: " .. seed, function()
      local input, crashes, tried = fs.read("tests/fuzz/seeds/run_folder/" .. seed), {}, 0
      assert.is_true(rebuilds(input, scratch))
      local stride = os.getenv("EXHAUSTIVE") and 1 or 29
      for first, line, after in input:gmatch("()([^\n%z]+)()") do
        local document = json.decode_keeping_nulls(line)
        each_member(document, function(holder, key)
          local kept = holder[key]
          holder[key] = "@odd@"
          local head, tail = json.encode(document):match('^(.*)"@odd@"(.*)$')
          holder[key] = kept
          for i, odd in ipairs(ODD) do
            if (first + #head + i) % stride == 0 then
              local ok, why =
                pcall(rebuilds, input:sub(1, first - 1) .. head .. odd .. tail .. input:sub(after), scratch)
              tried = tried + 1
              if not ok then crashes[("%s: %s"):format(key, why:match("[^\n]*"))] = odd end
            end
          end
        end)
      end
      assert.same({}, crashes)
      assert.is_true(tried > 50)
    end)
  end
end)
