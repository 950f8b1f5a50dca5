-- Turns the dataset flags into a call of `vllm.datasets`, and refuses those that do not fit together.
local bounds = require("benchlua.vllm.datasets.synthetic").bounds
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local hub_catalog = require("benchlua.vllm.datasets.hub_catalog")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local source = require("benchlua.util.lua_source")

local M = {}

---@class VllmDatasetKind
---@field path? boolean needs --dataset-path; the others refuse one
---@field rows? boolean takes --disable-shuffle and --no-oversample
---@field all_rows? boolean --num-prompts may be 0, for all of them
---@field templated? boolean
---@field untokenized? boolean works with --skip-tokenizer-init
---@field needs? string a property of the protocol
---@field more? fun(args: VllmArgs, protocol: VllmProtocol): LuaField[] checks, and options that no one flag gives
---@field [integer] { [1]: string, [2]: string, [3]: any } an option, its flag, and a default to leave unsaid

---@param value any
---@param default any
---@return any value nil if it is the default, which the scenario then leaves unsaid
local function unless(value, default)
  if value ~= default then return value end
end

---vLLM changed what the ratio means, and other benchmarks keep the old meaning, so the lengths are stated.
---@param args VllmArgs
---@return { input: number, output: number } range
---@return true? legacy
local function ranges(args)
  local range, legacy = args.random_range_ratio, args.legacy_range_ratio and args.given.random_range_ratio
  if range.input == 1 and not legacy then
    log.warn("--random-range-ratio 1 is read as in older vLLM: fixed lengths, which are now written 0")
  end
  if range.input == 1 or range.input + range.output == 0 and not legacy then
    return { input = 0, output = 0 }
  end
  local lengths = ("prompts have %d to %d tokens"):format(bounds(args.random_input_len, range.input, legacy))
    .. (", and replies %d to %d"):format(bounds(args.random_output_len, range.output, legacy))
  if legacy then
    log.note("%s", lengths)
  else
    local tell = args.use_chat_template and log.warn or log.note
    tell(
      "%s: as in today's vLLM, --random-range-ratio goes either way. For %g%% to 100%% of the lengths, as in "
        .. "InferenceX, SGLang and older vLLM, add --legacy-range-ratio",
      lengths,
      100 * range.input
    )
  end
  return range, legacy
end

---@param args VllmArgs
---@param protocol VllmProtocol
---@return LuaField[]
local function random_fields(args, protocol)
  local batch = args.dataset_name == "random" and args.random_batch_size or 1
  if args.backend == "vllm-rerank" and batch == 1 then
    errors.usage("vllm-rerank needs --dataset-name random-rerank, or a --random-batch-size of 2 or more")
  elseif batch > 1 and not protocol.batches then
    errors.usage(
      "--random-batch-size is for embeddings and reranking; --backend %s takes one prompt",
      args.backend
    )
  end
  local range, legacy = ranges(args)
  return {
    { "input_tokens", args.random_input_len },
    { "output_tokens", args.random_output_len },
    { "prefix_tokens", unless(args.random_prefix_len, 0) },
    { "input_range", unless(range.input, 0) },
    { "output_range", unless(range.output, 0) },
    { "legacy_range", legacy },
  }
end

---@param args VllmArgs
---@return LuaField[]
local function rerank_fields(args)
  return {
    { "input_range", unless(ranges(args).input, 0) },
    { "reranker", unless(not args.no_reranker, true) },
  }
end

---@param _ VllmArgs
---@param protocol VllmProtocol
---@return LuaField[]
local function sharegpt_fields(_, protocol)
  return { { "media", protocol.media } }
end

---@param args VllmArgs
---@param protocol VllmProtocol
---@return LuaField[]
local function hub_fields(args, protocol)
  local name = args.hf_name or args.dataset_path
  local entry = hub_catalog.find(name)
  if entry.needs == "media" and not protocol.media or entry.backend and entry.backend ~= args.backend then
    errors.usage("%s needs --backend %s", name, entry.backend or "openai-chat")
  end
  return { { "categories", entry.categories and args.bfcl_categories } }
end

local CUSTOM_OUTPUT = { "output_tokens", "custom_output_len", -1 }

-- stylua: ignore
---@type table<string, VllmDatasetKind>
local KINDS = {
  random = { more = random_fields, { "batch", "random_batch_size", 1 }, { "count_template", "use_chat_template" } },
  ["random-mm"] = {
    needs = "media", more = random_fields,
    { "items", "random_mm_base_items_per_request" },
    { "items_range", "random_mm_num_mm_items_range_ratio", 0 },
    { "limits", "random_mm_limit_mm_per_prompt" },
    { "buckets", "random_mm_bucket_config" },
    { "frames_per_s", "random_mm_video_encode_fps", 30 },
  },
  ["random-rerank"] = {
    needs = "batches", more = rerank_fields,
    { "input_tokens", "random_input_len" },
    { "batch", "random_batch_size" },
  },
  prefix_repetition = {
    { "prefixes", "prefix_repetition_num_prefixes" },
    { "prefix_tokens", "prefix_repetition_prefix_len" },
    { "suffix_tokens", "prefix_repetition_suffix_len" },
    { "output_tokens", "prefix_repetition_output_len" },
  },
  sharegpt = { path = true, rows = true, more = sharegpt_fields, { "output_tokens", "sharegpt_output_len" } },
  burstgpt = { path = true, rows = true },
  sonnet = {
    path = true, templated = true,
    { "input_tokens", "sonnet_input_len" },
    { "output_tokens", "sonnet_output_len" },
    { "prefix_tokens", "sonnet_prefix_len" },
  },
  hf = {
    path = true, rows = true, templated = true, more = hub_fields,
    { "name", "hf_name" },
    { "subset", "hf_subset" },
    { "split", "hf_split" },
    { "output_tokens", "hf_output_len" },
    { "whole", "no_stream" },
    { "min_distance", "blazedit_min_distance", 0 },
    { "max_distance", "blazedit_max_distance", 1 },
    { "min_seconds", "asr_min_audio_len_sec", 0 },
    { "max_seconds", "asr_max_audio_len_sec", math.huge },
  },
  custom = { path = true, rows = true, all_rows = true, templated = true, untokenized = true, CUSTOM_OUTPUT },
  custom_image = {
    path = true, rows = true, all_rows = true, untokenized = true, needs = "media",
    CUSTOM_OUTPUT,
    { "inline", "custom_ensure_client_side_data" },
  },
  custom_audio = {
    path = true, rows = true, all_rows = true, untokenized = true,
    CUSTOM_OUTPUT,
    { "chat", "enable_multimodal_chat" },
  },
  spec_bench = {
    path = true, rows = true, all_rows = true, templated = true,
    { "output_tokens", "spec_bench_output_len" },
    { "category", "spec_bench_category" },
  },
  speed_bench = {
    path = true, rows = true, all_rows = true, templated = true,
    { "subset", "speed_bench_dataset_subset" },
    { "output_tokens", "speed_bench_output_len" },
    { "category", "speed_bench_category" },
  },
  timed_trace = {
    path = true, needs = "token_ids",
    { "block_tokens", "timed_trace_chunk_hash_size" },
    { "seconds_per_unit", "timed_trace_sec_multiplier" },
    { "timestamp_key", "timed_trace_label_timestamp", "timestamp" },
    { "input_key", "timed_trace_label_input_length", "input_length" },
    { "output_key", "timed_trace_label_output_length", "output_length" },
    { "hashes_key", "timed_trace_label_hash_ids", "hash_ids" },
  },
}

local BACKEND_FOR =
  { media = "openai-chat", batches = "vllm-rerank or openai-embeddings", token_ids = "openai" }

---@param args VllmArgs
---@param kind VllmDatasetKind
---@param protocol VllmProtocol
local function check(args, kind, protocol)
  local name = args.dataset_name
  if kind.path and not args.dataset_path then
    errors.usage("--dataset-name %s needs --dataset-path", name)
  elseif args.dataset_path and not kind.path then
    errors.usage("the dataset %s reads no file; name the file's kind, as in --dataset-name sharegpt", name)
  elseif args.num_prompts < 1 and not kind.all_rows then
    errors.usage("--num-prompts must be at least 1 for the dataset %s", name)
  elseif args.skip_tokenizer_init and not kind.untokenized then
    errors.usage("the dataset %s needs a tokenizer; --skip-tokenizer-init is for the custom datasets", name)
  elseif kind.needs and not protocol[kind.needs] then
    errors.usage("the dataset %s needs --backend %s", name, BACKEND_FOR[kind.needs])
  elseif args.backend == "openai-audio" and name ~= "custom_audio" and name ~= "hf" then
    errors.usage(
      "--backend openai-audio needs recordings: --dataset-name custom_audio, or hf with a speech set"
    )
  elseif args.use_chat_template and (args.skip_chat_template or name ~= "random" and not kind.templated) then
    errors.usage("--use-chat-template is for --dataset-name random, and not with --skip-chat-template")
  elseif args.legacy_range_ratio and name ~= "random" and name ~= "random-mm" then
    errors.usage("--legacy-range-ratio is for the datasets random and random-mm")
  elseif args.enable_multimodal_chat and not protocol.media then
    errors.usage("--enable-multimodal-chat makes chat messages, so it needs --backend openai-chat")
  elseif name == "custom_audio" and not args.enable_multimodal_chat and args.backend ~= "openai-audio" then
    errors.usage("custom_audio needs --backend openai-audio, or openai-chat with --enable-multimodal-chat")
  elseif kind[1] == CUSTOM_OUTPUT and args.custom_output_len == 0 then
    errors.usage("--custom-output-len must be -1, or at least 1")
  end
end

---@param args VllmArgs
---@param protocol VllmProtocol
---@return table call
function M.call(args, protocol)
  local kind = KINDS[args.dataset_name]
  check(args, kind, protocol)
  local path, shuffles = args.dataset_path, kind.rows or args.dataset_name == "prefix_repetition"
  local templated = (kind.templated or args.use_chat_template)
    and not (args.skip_chat_template or args.skip_tokenizer_init or protocol.templates)
  if args.chat_template_kwargs and not templated then
    log.warn(
      "--chat-template-kwargs is only for templates that the client applies; for a chat route, use --extra-body"
    )
  end
  local fields = {
    -- A scenario's relative paths start at its own folder, which may be anywhere.
    { "path", path and (args.dataset_name ~= "hf" or fs.stat(path)) and fs.absolute(path) or path },
    { "count", math.max(args.num_prompts, 0) },
    { "seed", unless(args.seed, 0) },
    { "shuffle", unless(not (shuffles and args.disable_shuffle), true) },
    { "oversample", unless(not (kind.rows and args.no_oversample), true) },
    { "template", templated or nil },
    { "template_arguments", templated and args.chat_template_kwargs or nil },
  }
  lists.append(fields, kind.more and kind.more(args, protocol))
  for _, option in ipairs(kind) do
    fields[#fields + 1] = { option[1], unless(args[option[2]], option[3]) }
  end
  return source.call("vllm.datasets." .. args.dataset_name:gsub("-", "_"), source.fields(fields))
end

return M
