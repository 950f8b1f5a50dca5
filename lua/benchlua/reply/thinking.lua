-- Finds reasoning that a server without a reasoning parser leaves in the text, between tags.
local timeline = require("benchlua.reply.timeline")

local M = {}

local TAGS = {
  { "<think>", "</think>" },
  { "<thinking>", "</thinking>" },
  { "<thought>", "</thought>" },
  { "<reasoning>", "</reasoning>" },
  { "<seed:think>", "</seed:think>" },
  { "<mm:think>", "</mm:think>" },
  { "<|begin_of_thought|>", "<|end_of_thought|>" },
  { "<|START_THINKING|>", "<|END_THINKING|>" },
  { "<|channel|>analysis", "<|channel|>final<|message|>" },
  { "<|channel>thought", "<channel|>" },
  { "[THINK]", "[/THINK]" },
  { "◁think▷", "◁/think▷" },
}

---@param text string
---@return integer? position of the reasoning's last byte; nil if the text does not begin with reasoning
local function end_of_reasoning(text)
  if not (text:find("<", 1, true) or text:find("THINK]", 1, true) or text:find("▷", 1, true)) then
    return nil
  end
  local start = text:find("%S")
  for _, tag in ipairs(TAGS) do
    local opened = text:find(tag[1], 1, true)
    local closed, last = text:find(tag[2], 1, true)
    if opened == start then return last or #text end
    -- Many chat templates put the opening tag into the prompt. A pair further on is only quoted.
    if closed and not (opened and opened < closed) then return last end
  end
end

---@param out Out
---@param position integer in the whole text
---@return integer frame that brought this byte
local function frame_of(out, position)
  local lead = 0
  for part, piece in ipairs(out.text_parts) do
    lead = out.text_leads and out.text_leads[part] or lead
    position = position - #piece
    if position <= 0 then return part + lead end
  end
  return out.frames
end

---Moves the first answer past the reasoning, if the text begins with some. The text stays as it was sent.
---@param out Out
---@param text string
function M.separate(out, text)
  local last = out.first_s and not out.reasoning_parts and end_of_reasoning(text)
  if not last then return end
  local answer = text:find("%S", last + 1)
  local frame = answer and frame_of(out, answer)
    or out.calls and math.min(frame_of(out, #text) + 1, out.frames)
  out.thinks_in_text, out.answer_frame = true, frame
  out.first_answer_s = frame and timeline.time_of(out, frame)
end

return M
