-- Turns the dataset flags into a call of `vllm.datasets`, and refuses those that do not fit together.
local bounds = require("benchlua.vllm.datasets.synthetic").bounds
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local hub_catalog = require("benchlua.vllm.datasets.hub_catalog")
local log = require("benchlua.util.log")
local source = require("benchlua.vllm.scenario.source")

local M = {}

---@class VllmDatasetKind
---@field call? string its name in vllm.datasets, if not the same
---@field path? boolean needs --dataset-path; the others refuse one
---@field rows? boolean takes --disable-shuffle and --no-oversample
---@field all_rows? boolean --num-prompts may be 0, for all of them
---@field templated? boolean
---@field untokenized? boolean works with --skip-tokenizer-init
---@field needs? string a property of the protocol
---@field fields fun(args: VllmArgs, protocol: VllmProtocol): VllmField[]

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
---@param more VllmField[]
---@return VllmField[]
local function random_fields(args, more)
  local range, legacy = ranges(args)
  return {
    { "input_tokens", args.random_input_len },
    { "output_tokens", args.random_output_len },
    { "prefix_tokens", unless(args.random_prefix_len, 0) },
    { "input_range", unless(range.input, 0) },
    { "output_range", unless(range.output, 0) },
    { "legacy_range", legacy },
    unpack(more),
  }
end

---@param args VllmArgs
---@return VllmField
local function custom_output(args)
  if args.custom_output_len == 0 then errors.usage("--custom-output-len must be -1, or at least 1") end
  return { "output_tokens", unless(args.custom_output_len, -1) }
end

---@param args VllmArgs
---@param protocol VllmProtocol
---@return VllmField[]
local function hub_fields(args, protocol)
  local name = args.hf_name or args.dataset_path
  local entry = hub_catalog.find(name)
  if entry.needs == "media" and not protocol.media or entry.backend and entry.backend ~= args.backend then
    errors.usage("%s needs --backend %s", name, entry.backend or "openai-chat")
  end
  return {
    { "name", args.hf_name },
    { "subset", args.hf_subset },
    { "split", args.hf_split },
    { "output_tokens", args.hf_output_len },
    { "whole", args.no_stream },
    { "min_distance", unless(args.blazedit_min_distance, 0) },
    { "max_distance", unless(args.blazedit_max_distance, 1) },
    { "min_seconds", unless(args.asr_min_audio_len_sec, 0) },
    { "max_seconds", unless(args.asr_max_audio_len_sec, math.huge) },
    { "categories", entry.categories and args.bfcl_categories },
  }
end

---@type table<string, VllmDatasetKind>
local KINDS = {}

KINDS.random = {
  fields = function(args, protocol)
    if args.backend == "vllm-rerank" and args.random_batch_size == 1 then
      errors.usage("vllm-rerank needs --dataset-name random-rerank, or a --random-batch-size of 2 or more")
    elseif args.random_batch_size > 1 and not protocol.batches then
      errors.usage(
        "--random-batch-size is for embeddings and reranking; --backend %s takes one prompt",
        args.backend
      )
    end
    return random_fields(
      args,
      { { "batch", unless(args.random_batch_size, 1) }, { "count_template", args.use_chat_template } }
    )
  end,
}

KINDS["random-mm"] = {
  call = "random_mm",
  needs = "media",
  fields = function(args)
    return random_fields(args, {
      { "items", args.random_mm_base_items_per_request },
      { "items_range", unless(args.random_mm_num_mm_items_range_ratio, 0) },
      { "limits", args.random_mm_limit_mm_per_prompt },
      { "buckets", args.random_mm_bucket_config },
      { "frames_per_s", unless(args.random_mm_video_encode_fps, 30) },
    })
  end,
}

KINDS["random-rerank"] = {
  call = "random_rerank",
  needs = "batches",
  fields = function(args)
    return {
      { "input_tokens", args.random_input_len },
      { "input_range", unless(ranges(args).input, 0) },
      { "batch", args.random_batch_size },
      { "reranker", unless(not args.no_reranker, true) },
    }
  end,
}

KINDS.prefix_repetition = {
  fields = function(args)
    return {
      { "prefixes", args.prefix_repetition_num_prefixes },
      { "prefix_tokens", args.prefix_repetition_prefix_len },
      { "suffix_tokens", args.prefix_repetition_suffix_len },
      { "output_tokens", args.prefix_repetition_output_len },
      { "shuffle", unless(not args.disable_shuffle, true) },
    }
  end,
}

KINDS.sharegpt = {
  path = true,
  rows = true,
  fields = function(args, protocol)
    return { { "output_tokens", args.sharegpt_output_len }, { "media", protocol.media } }
  end,
}

KINDS.burstgpt = {
  path = true,
  rows = true,
  fields = function()
    return {}
  end,
}

KINDS.sonnet = {
  path = true,
  templated = true,
  fields = function(args)
    return {
      { "input_tokens", args.sonnet_input_len },
      { "output_tokens", args.sonnet_output_len },
      { "prefix_tokens", args.sonnet_prefix_len },
    }
  end,
}

KINDS.hf = { path = true, rows = true, templated = true, fields = hub_fields }

KINDS.custom = {
  path = true,
  rows = true,
  all_rows = true,
  templated = true,
  untokenized = true,
  fields = function(args)
    return { custom_output(args) }
  end,
}

KINDS.custom_image = {
  path = true,
  rows = true,
  all_rows = true,
  untokenized = true,
  needs = "media",
  fields = function(args)
    return { custom_output(args), { "inline", args.custom_ensure_client_side_data } }
  end,
}

KINDS.custom_audio = {
  path = true,
  rows = true,
  all_rows = true,
  untokenized = true,
  fields = function(args, protocol)
    local chat = args.enable_multimodal_chat
    if chat and not protocol.media or not chat and args.backend ~= "openai-audio" then
      errors.usage("custom_audio needs --backend openai-audio, or openai-chat with --enable-multimodal-chat")
    end
    return { custom_output(args), { "chat", chat } }
  end,
}

KINDS.spec_bench = {
  path = true,
  rows = true,
  all_rows = true,
  templated = true,
  fields = function(args)
    return { { "output_tokens", args.spec_bench_output_len }, { "category", args.spec_bench_category } }
  end,
}

KINDS.speed_bench = {
  path = true,
  rows = true,
  all_rows = true,
  templated = true,
  fields = function(args)
    return {
      { "subset", args.speed_bench_dataset_subset },
      { "output_tokens", args.speed_bench_output_len },
      { "category", args.speed_bench_category },
    }
  end,
}

KINDS.timed_trace = {
  path = true,
  needs = "token_ids",
  fields = function(args)
    return {
      { "block_tokens", args.timed_trace_chunk_hash_size },
      { "seconds_per_unit", args.timed_trace_sec_multiplier },
      { "timestamp_key", unless(args.timed_trace_label_timestamp, "timestamp") },
      { "input_key", unless(args.timed_trace_label_input_length, "input_length") },
      { "output_key", unless(args.timed_trace_label_output_length, "output_length") },
      { "hashes_key", unless(args.timed_trace_label_hash_ids, "hash_ids") },
    }
  end,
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
  end
end

---@param args VllmArgs
---@param protocol VllmProtocol
---@return table call
function M.call(args, protocol)
  local kind = KINDS[args.dataset_name]
  check(args, kind, protocol)
  local path = args.dataset_path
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
    { "shuffle", unless(not (kind.rows and args.disable_shuffle), true) },
    { "oversample", unless(not (kind.rows and args.no_oversample), true) },
    { "template", templated or nil },
    { "template_arguments", templated and args.chat_template_kwargs or nil },
  }
  for _, field in ipairs(kind.fields(args, protocol)) do
    fields[#fields + 1] = field
  end
  return source.call("vllm.datasets." .. (kind.call or args.dataset_name), source.fields(fields))
end

return M
