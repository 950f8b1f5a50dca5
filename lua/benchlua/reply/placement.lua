-- Works out when a sequence made its tokens, where the server gave only their total.
--
-- The text tells how many tokens the frames showed. The others were made before the first frame, within a gap,
-- or after the last frame, and each of those has room for only so many steps at the pace that was seen.
local blocks = require("benchlua.record.blocks")

local max, min = math.max, math.min

-- So many tokens may be misplaced without harm to tpot: a few, or a share.
local FEW, HARMLESS_SHARE = 2, 0.07
-- How much faster or slower than the steps that were seen the others can be believed to be.
local MAX_SPEEDUP, MAX_SLOWDOWN = 2, 3
-- Tokens that may be an error in our count are believed only if the wait for the finish fits them this well.
local TAIL_TOLERANCE = 1.5
-- A pause of so many steps, and of such a share of the hidden reasoning, may be more of it.
local PAUSE_STEPS, PAUSE_SHARE = 8, 0.25
-- Over so many tokens, where one or two belong matters too little to sort the gaps.
local MANY = 50
-- Fewer gaps than this cannot tell a step from a pause.
local MIN_STEPS = 3

---The part of a sequence whose pace is wanted.
---@class Stretch
---@field gaps_ms number[] between its frames with content
---@field before_ms number from the send to the first of them
---@field span_ms number from the first to the last
---@field tail_ms number from the last to the finish
---@field tokens integer that the server counted, less those known to have come before
---@field reasoning integer hidden tokens, beyond `tokens`, that probably came before
---@field leading_blanks integer empty chunks before the first frame, which may be tokens
---@field inner_blanks integer those between its frames
---@field markup integer tokens that a parser is expected to have dropped between its frames
---@field count_text fun(self: Stretch): Shown

---@class Placement
---@field tokens number made after the first moment and within `span_ms`
---@field span_ms number
---@field shown? integer tokens in the frames, if those came at one moment
---@field early? number made by the first frame, where `tokens` is not all the rest
---@field late integer made after the last frame
---@field unplaced integer tokens that neither the frames nor the time after them explain
---@field unsound? string a key of pace.REASONS

---@param value number
---@return integer
local function round(value)
  return math.floor(value + 0.5)
end

---Frames that came together count as one moment.
---@param stretch Stretch
---@return integer frames of the first moment
---@return number opening_ms how long that took
---@return number least_ms
local function first_moment(stretch)
  local gaps_ms, frames, opening_ms = stretch.gaps_ms, 1, 0
  local least_ms = blocks.least_gap_ms(stretch.before_ms, stretch.span_ms, #gaps_ms)
  while gaps_ms[frames] and gaps_ms[frames] < least_ms do
    frames, opening_ms = frames + 1, opening_ms + gaps_ms[frames]
  end
  return frames, opening_ms, least_ms
end

---@param stretch Stretch
---@param first_frames integer
---@return number shown tokens in the frames
---@return number first those of the first moment
---@return number usual those of a usual frame
---@return number margin how many more the frames may hold
local function count_shown(stretch, first_frames)
  local frames, tokens = #stretch.gaps_ms + 1, stretch.tokens
  if tokens <= frames + FEW then
    local each = min(1, tokens / frames)
    return frames * each, first_frames * each, each, 0
  end
  local text = stretch:count_text()
  local shown = min(text.tokens, tokens)
  local scale = shown / text.tokens
  local first = text.first + (first_frames - 1) * text.usual
  return shown, first * scale, text.usual * scale, max(0, min(shown - frames, shown * text.error_share))
end

---@param gaps_ms number[]
---@param from integer the gap after the first moment
---@param least_ms number
---@return number usual_ms the time that a frame takes when there is no pause
---@return number longest_ms
---@return integer steps how many gaps these rest on
local function without_pauses(gaps_ms, from, least_ms)
  local steps_ms, sizes, size = {}, {}, 1
  for i = from, #gaps_ms do
    local gap_ms = gaps_ms[i]
    if gap_ms >= least_ms then
      steps_ms[#steps_ms + 1], sizes[#sizes + 1], size = gap_ms, size, 0
    end
    size = size + 1
  end
  table.sort(steps_ms)
  local steps, middle = #steps_ms, math.ceil(#steps_ms / 2)
  if steps < #gaps_ms then table.sort(sizes) end
  return steps_ms[middle] / max(sizes[middle], (#gaps_ms - from + 1) / steps), steps_ms[steps], steps
end

---All that was shown came at one moment. Only the wait for the finish can give a pace.
---@param stretch Stretch
---@param shown integer
---@param hidden integer beyond doubt
---@return Placement
local function place_after_one_moment(stretch, shown, hidden)
  local tail_ms = stretch.tail_ms
  if hidden <= FEW or tail_ms < 1 then
    return { tokens = 0, span_ms = 0, shown = shown, late = 0, unplaced = hidden }
  end
  local doubtful = stretch.before_ms / tail_ms > max(FEW / hidden, HARMLESS_SHARE)
  local unsound = doubtful and "hidden_tokens" or nil
  return { tokens = hidden, span_ms = tail_ms, late = hidden, unplaced = 0, unsound = unsound }
end

---@param tail_steps number
---@param hidden integer
---@param margin number
---@return integer late tokens made after the last frame
---@return string? unsound
local function place_in_tail(tail_steps, hidden, margin)
  -- An end token or an error in our count must not turn a finish that is merely late into generation.
  if hidden <= FEW + margin and tail_steps > max(hidden + FEW, hidden * TAIL_TOLERANCE) then return 0 end
  local late = min(hidden, round(tail_steps))
  if tail_steps > MAX_SLOWDOWN * hidden + FEW then return late, "late_finish" end
  return late > 0 and hidden - late < HARMLESS_SHARE * hidden and hidden or late
end

---Shares out tokens between the pauses among the frames and the time before the first.
---@param left number tokens
---@param spare_steps integer that the pauses have room for
---@param steps_before number
---@param margin number by how much the frames' own tokens are uncertain
---@return number in_gaps
---@return number doubtful tokens that may as well be in the other place
local function place_in_gaps(left, spare_steps, steps_before, margin)
  local in_gaps = min(left, spare_steps)
  local room_before = MAX_SPEEDUP * steps_before - (left - in_gaps)
  local pauses_fit = math.abs(left - spare_steps) <= max(1, left / 20)
  if pauses_fit or room_before < -FEW then
    -- One token may still be a tag before the first frame.
    return left > steps_before + FEW and left or max(in_gaps, left - 1), 0
  end
  -- A pause may be a stall as well as hidden tokens, and a bundle may hold more than it seems to.
  return in_gaps, min(in_gaps, room_before) + (left > 0 and margin or 0)
end

---@param stretch Stretch
---@return Placement
return function(stretch)
  local first_frames, opening_ms, least_ms = first_moment(stretch)
  local shown, first, usual, margin = count_shown(stretch, first_frames)
  local hidden = max(0, stretch.tokens - shown - stretch.leading_blanks * usual)
  local tokens, span_ms = shown - first, stretch.span_ms - opening_ms
  if first_frames > #stretch.gaps_ms or tokens <= 0 then
    return place_after_one_moment(stretch, shown, hidden > margin and hidden or 0)
  elseif hidden == 0 and stretch.reasoning == 0 then
    return { tokens = tokens, span_ms = span_ms, late = 0, unplaced = 0 }
  end
  local blanks = min(hidden, stretch.inner_blanks * usual)
  local step_ms, longest_ms, steps = span_ms / (tokens + blanks), 0, MANY
  if hidden > FEW or tokens < MANY or stretch.reasoning > 0 then
    local frame_ms
    frame_ms, longest_ms, steps = without_pauses(stretch.gaps_ms, first_frames, least_ms)
    step_ms = min(step_ms, frame_ms / usual)
  end
  tokens, hidden = tokens + blanks, hidden - blanks

  local late, unsound = place_in_tail(stretch.tail_ms / step_ms, hidden, margin)
  local left = hidden - late
  if left <= margin then
    tokens, left = tokens + left * tokens / shown, 0
  end
  local spare_steps = max(0, round(span_ms / step_ms - tokens))
  local pause_steps = min(spare_steps, longest_ms / step_ms)
  if pause_steps >= max(PAUSE_STEPS, PAUSE_SHARE * stretch.reasoning) then left = left + stretch.reasoning end

  local in_gaps, doubtful = place_in_gaps(left, spare_steps, stretch.before_ms / step_ms, margin)
  local harmless = max(FEW, HARMLESS_SHARE * (tokens + late))
  if (steps < MIN_STEPS and left or doubtful - stretch.markup) > harmless then
    unsound = unsound or "hidden_tokens"
  end
  -- With tokens left over, `late` was only worked out from the pace, and adds nothing to it.
  local tail_counts = late > 0 and left - in_gaps <= harmless
  return {
    tokens = tokens + in_gaps + (tail_counts and late or 0),
    span_ms = span_ms + (tail_counts and stretch.tail_ms or 0),
    late = late,
    early = stretch.tokens + stretch.reasoning - tokens - in_gaps - late,
    unplaced = left > harmless and left or 0,
    unsound = unsound,
  }
end
