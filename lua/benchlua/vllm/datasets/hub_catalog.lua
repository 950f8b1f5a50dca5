-- The hub datasets that vLLM knows, and how a row of each becomes a request. Where it wraps a row in an
-- instruction, ours says the same in other words, at about the same length.
local common = require("benchlua.vllm.datasets.common")
local counting = require("benchlua.vllm.datasets.counting")
local errors = require("benchlua.util.errors")
local files = require("benchlua.vllm.datasets.files")
local media = require("benchlua.vllm.datasets.media")
local text = require("benchlua.util.text")

local M = {}

---@class VllmHubEntry
---@field convert VllmConvert
---@field split? string default: train
---@field subset? string
---@field needs? "media"
---@field backend? string the only one that can send it
---@field categories? boolean its rows are files in the repository, one for each category

---@param output_tokens integer
---@param ... string|integer the path of the prompt in a row
---@return VllmConvert
local function question_at(output_tokens, ...)
  local path = { ... }
  return function(row, from)
    return from:templated(from:text(row, unpack(path)), output_tokens)
  end
end

---@param from VllmRowReader
---@param prompt string
---@param part table
---@param output_tokens? integer
---@return table item
local function media_item(from, prompt, part, output_tokens)
  local max_tokens = from.options.output_tokens or output_tokens or 128
  return { messages = common.with_media(prompt, { part }), max_tokens = max_tokens }
end

---@param from VllmRowReader
---@param row table
---@param ... string|integer
---@return table part
local function image_at(from, row, ...)
  return media.part("image", from:text(row, ...), true)
end

---@type VllmConvert
local function conversation(row, from)
  if #(row.conversations or {}) < 2 then return nil, "fewer than two turns" end
  local item = files.first_turn(row, from)
  if from.options.output_tokens then return item end
  return from:filtered(item)
end

---@type VllmConvert
local function illustrated_conversation(row, from)
  local item, why = conversation(row, from)
  if not (item and row.image) then return item, why end
  return media_item(from, item.prompt, image_at(from, row, "image"), item.max_tokens)
end

---@param column string
---@return VllmConvert
local function arena(column)
  return function(row, from)
    return media_item(from, from:text(row, column, 1, 1, "content"), image_at(from, row, "images", 1))
  end
end

---@type VllmConvert
local function video_question(row, from)
  local words, choices = { from:text(row, "question") }, row.choices or {}
  for _, letter in ipairs(text.sorted_keys(choices)) do
    words[#words + 1] = ("%s.%s"):format(letter, from:text(choices, letter))
  end
  return media_item(from, table.concat(words, " "), media.part("video", from:text(row, "video"), true))
end

---@type VllmConvert
local function image_question(row, from)
  local question = from:text(row, "question")
  return media_item(
    from,
    text.trim(question:match("^(.-)Options:") or question),
    image_at(from, row, "image")
  )
end

---@type VllmConvert
local function code_edit(row, from)
  local prompt = "%s\n\n%s Reply with the code alone, and leave out all commentary."
  return from:templated(prompt:format(from:text(row, "input"), from:text(row, "instruction")), 200)
end

local FILE_EDIT = "Below are a source file and a change to make. Write out the whole file as changed.\n\n"
  .. "The file:\n```python\n%s\n```\n\nThe change:\n%s\n\n"
  .. "Write the changed file in full, from its first line to its last, below."

---@type VllmConvert
local function file_edit(row, from)
  local distance, options = tonumber(from:text(row, "norm_distance")) or -1, from.options
  if distance < options.min_distance or distance > options.max_distance then
    return nil, "an edit distance out of range"
  end
  return from:templated(FILE_EDIT:format(from:text(row, "code"), from:text(row, "change_request")), 4000)
end

local NEXT_EDIT = "### Task:\nA programmer has just made the edits below. Work out what they will change next, "
  .. "and rewrite the excerpt so that it holds that change, paying heed to the place where the cursor is.\n\n"
  .. "### Recent Edits:\n\n%s\n\n### Code Excerpt:\n\n%s\n\n### Rewrite:\n\n"

---@type VllmConvert
local function next_edit(row, from)
  local output = from:text(row, "output")
  local region = output:sub(output:find("<|editable_region_start|>", 1, true) or 1)
  return from:item(NEXT_EDIT:format(from:text(row, "events"), from:text(row, "input")), from:length(region))
end

---@type VllmConvert
local function problem(row, from)
  local item = from:item(from:text(row, "problem"), from:length(from:text(row, "solution")))
  if from.options.output_tokens then return item end
  return from:filtered(item, 2048, 32000)
end

---@type VllmConvert
local function mlperf(row, from)
  local system, question = from:text(row, "system_prompt"), from:text(row, "question")
  local item = from:item(from.render(question, system), counting.count(from.ctx, from:text(row, "output")))
  if not from.options.template then
    item.messages = { { role = "system", content = system }, { role = "user", content = question } }
  end
  return from:filtered(item)
end

---@type VllmConvert
local function speech(row, from)
  local options = from.options
  local in_repository = not row.audio and row.url and media.hub_file(options.name or options.path, row.url)
  local file = media.recording(in_repository or from:text(row, "audio"))
  if file.seconds and (file.seconds < options.min_seconds or file.seconds > options.max_seconds) then
    return nil, "a recording too short or too long"
  end
  if not file.filename:find("%.") then file.filename = "audio." .. file.format end
  return { audio = file, audio_seconds = file.seconds, max_tokens = options.output_tokens or 1024 }
end

local SCHEMA_TYPES = { dict = "object", float = "number", tuple = "array", any = "string" }

---BFCL names types as Python does; servers want JSON Schema's names.
---@param node any changed in place
---@return any node
local function with_schema_types(node)
  if type(node) ~= "table" then return node end
  for _, member in pairs(node) do
    with_schema_types(member)
  end
  node.type = SCHEMA_TYPES[node.type] or node.type
  return node
end

---@type VllmConvert
local function tool_use(row, from)
  local messages, functions = type(row.question) == "table" and row.question[1], row["function"]
  if type(messages) ~= "table" or not messages[1] or type(functions) ~= "table" or not next(functions) then
    return nil, "no question or no function"
  end
  local tools = {}
  for i, declared in ipairs(functions[1] and functions or { functions }) do
    tools[i] = { type = "function", ["function"] = with_schema_types(declared) }
  end
  return {
    messages = messages,
    tools = tools,
    tool_choice = "auto",
    max_tokens = from.options.output_tokens or 512,
  }
end

local SPEECH = { convert = speech, backend = "openai-audio" }

---@type table<string, VllmHubEntry>
local CATALOG = {
  ["Aeala/ShareGPT_Vicuna_unfiltered"] = { convert = conversation },
  ["philschmid/mt-bench"] = { convert = question_at(256, "turns", 1) },
  ["openai/gsm8k"] = { convert = question_at(256, "question"), subset = "main", split = "test" },
  ["openai/openai_humaneval"] = { convert = question_at(256, "prompt"), split = "test" },
  ["likaixin/InstructCoder"] = { convert = code_edit },
  ["vdaita/edit_5k_char"] = { convert = file_edit },
  ["vdaita/edit_10k_char"] = { convert = file_edit },
  ["zed-industries/zeta"] = { convert = next_edit },
  ["AI-MO/aimo-validation-aime"] = { convert = problem },
  ["AI-MO/NuminaMath-1.5"] = { convert = problem },
  ["AI-MO/NuminaMath-CoT"] = { convert = problem },
  ["mgoin/mlperf-inference-llama2-data"] = { convert = mlperf },
  ["mgoin/mlperf-inference-llama3.1-data"] = { convert = mlperf },
  ["lmms-lab/LLaVA-OneVision-Data"] = { convert = illustrated_conversation, needs = "media" },
  ["lmarena-ai/VisionArena-Chat"] = { convert = arena("conversation"), needs = "media" },
  ["lmarena-ai/vision-arena-bench-v0.1"] = { convert = arena("turns"), needs = "media" },
  ["yale-nlp/MMVU"] = { convert = video_question, needs = "media", split = "validation" },
  ["Lin-Chen/MMStar"] = { convert = image_question, needs = "media", split = "val" },
  ["gorilla-llm/Berkeley-Function-Calling-Leaderboard"] = {
    convert = tool_use,
    backend = "openai-chat",
    categories = true,
  },
  ["openslr/librispeech_asr"] = SPEECH,
  ["facebook/voxpopuli"] = SPEECH,
  ["LIUM/tedlium"] = SPEECH,
  ["edinburghcstr/ami"] = SPEECH,
  ["speechcolab/gigaspeech"] = SPEECH,
  ["kensho/spgispeech"] = SPEECH,
  ["ArtificialAnalysis/Earnings22-Cleaned-AA"] = SPEECH,
  ["D4nt3/esb-datasets-earnings22-validation-tiny-filtered"] = SPEECH,
}

---@param name string
---@return VllmHubEntry
function M.find(name)
  return CATALOG[name]
    or errors.usage(
      "vLLM has no rules for the dataset %s. For a local copy, give its hub name with --hf-name; for any "
        .. "other, use bl.datasets.hf in a scenario. Known: %s",
      name,
      table.concat(text.sorted_keys(CATALOG), ", ")
    )
end

return M
