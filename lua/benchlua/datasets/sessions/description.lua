-- The lengths, pauses and shared prefixes of a whole recording, as it would be played.
local recorded_text = require("benchlua.datasets.sessions.recorded_text")
local sessions = require("benchlua.datasets.sessions")

local M = {}

local BYTES_PER_TOKEN = 4

-- Stands in for a run's: only the size of its text matters here.
local CONTEXT = {
  text = function(_, tokens, key)
    return (("%04x"):format(key % 2 ^ 16)):rep(tokens)
  end,
}

---@class RecordingDescription
---@field calls integer[] of each session
---@field input number[] this and the next two are of each call
---@field output number[]
---@field think_s number[]
---@field reuse number the share of input tokens that an earlier prompt began with too
---@field estimated? boolean

---@param play Playable
---@param call integer
---@param texts PrefixTree
---@return number input tokens
---@return number shared
local function lengths(play, call, texts)
  local input, shared = play:input(call)
  if input then return play:scaled(input), play:scaled(input) * shared / input end
  local request = play:fields_of(call)
  play:add_recorded_text(CONTEXT, call, request)
  local share, bytes = recorded_text.remember(texts, request)
  return math.ceil(bytes / BYTES_PER_TOKEN), share * bytes / BYTES_PER_TOKEN
end

---@param recording Recording
---@return RecordingDescription
function M.of(recording)
  local found, round = { calls = {}, input = {}, output = {}, think_s = {} }, sessions.new_round(0, "")
  local all_input, all_shared = 0, 0
  for place = 1, #recording.sessions do
    local play = sessions.play(recording, round, place)
    found.calls[place] = play.count
    for call = 1, play.calls do
      local input, shared = lengths(play, call, round.texts)
      all_input, all_shared, found.estimated =
        all_input + input, all_shared + shared, found.estimated or not play.node[call]
      found.input[#found.input + 1] = input
      found.output[#found.output + 1] = play.output[call] and play:scaled(play.output[call])
      found.think_s[#found.think_s + 1] = play.waits_for[call] > 0 and play.delay[call] or nil
    end
  end
  found.reuse = all_shared / all_input
  return found
end

return M
