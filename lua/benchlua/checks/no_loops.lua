-- bl.checks.no_loops: the model did not get stuck repeating itself.

-- A loop says a phrase at least this often. One that the model leaves again must also be longer than the
-- rule under a table's heading, or the like.
local TIMES, BYTES_AT_END, BYTES_WITHIN = 4, 48, 240
local SAMPLE_BYTES, STRIDE = 16, 64

---@param words string
---@param at integer
---@param least_bytes integer
---@return boolean whether what starts there is said again and again
local function repeats_from(words, at, least_bytes)
  local sample, again = words:sub(at, at + SAMPLE_BYTES - 1), at
  -- The sample may come more than once within the phrase.
  for _ = 1, TIMES do
    local found = words:find(sample, again + 1, true)
    if not found then return false end
    again = found
    local period = again - at
    local last = at + math.max(TIMES * period, least_bytes) - 1
    if last <= #words and words:sub(at, last - period) == words:sub(again, last) then return true end
  end
  return false
end

---@param words string
---@return boolean
local function loops(words)
  if #words < BYTES_AT_END then return false end
  for at = 1, #words - BYTES_WITHIN, STRIDE do
    if repeats_from(words, at, BYTES_WITHIN) then return true end
  end
  return repeats_from(words:reverse(), 1, BYTES_AT_END)
end

---@return bl.Check
return function()
  return function(reply)
    local stuck = loops(reply.text) or loops(reply.reasoning)
    for _, call in ipairs(reply.tool_calls) do
      stuck = stuck or loops(call.arguments)
    end
    return not stuck, "the reply repeats itself in a loop", "loop"
  end
end
