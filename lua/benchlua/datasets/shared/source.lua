-- Where a dataset's rows come from: a path, a URL or the name of a public set.
local bl = require("benchlua")
local download = require("benchlua.net.download")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local hub = require("benchlua.net.hub")
local installed = require("benchlua.api.installed")
local paths = require("benchlua.util.paths")
local text = require("benchlua.util.text")

local M = {}

M.FIELDS = {
  path = "string",
  name = "string",
  format = { type = "string", one_of = { "json", "jsonl", "csv", "text" } },
  encoding = "string",
  delimiter = "string",
  header_line = { type = "integer", min = 1, max = 50 },
}

-- The public datasets that have a name.
local AZURE = "https://raw.githubusercontent.com/Azure/AzurePublicDataset/master/data/AzureLLMInferenceTrace_"
local MOONCAKE = "https://raw.githubusercontent.com/kvcache-ai/Mooncake/main/FAST25-release/traces/"

M.PROMPTS = {
  sharegpt = hub.endpoint()
    .. "/datasets/anon8231489123/ShareGPT_Vicuna_unfiltered/resolve/main/ShareGPT_V3_unfiltered_cleaned_split.json",
  ["mt-bench"] = "https://raw.githubusercontent.com/lm-sys/FastChat/main/fastchat/llm_judge/data/mt_bench/question.jsonl",
}

M.TRACES = {
  ["azure-conv"] = AZURE .. "conv.csv",
  ["azure-code"] = AZURE .. "code.csv",
  burstgpt = "https://github.com/HPMLL/BurstGPT/releases/download/v1.1/BurstGPT_1.csv",
  ["mooncake-conversation"] = MOONCAKE .. "conversation_trace.jsonl",
  ["mooncake-toolagent"] = MOONCAKE .. "toolagent_trace.jsonl",
  ["mooncake-synthetic"] = MOONCAKE .. "synthetic_trace.jsonl",
}

---@param name string a key of PROMPTS or TRACES
---@return string path in the cache
local function public_set(name)
  local url, mirror = M.PROMPTS[name] or M.TRACES[name], os.getenv("BENCHLUA_DATASET_MIRROR") or ""
  local file = name .. url:match("%.%w+$")
  if mirror ~= "" then url = mirror:gsub("/+$", "") .. "/" .. file end
  return download.url(url, paths.cache("datasets", file))
end

---@param path string relative to the scenario's folder
---@return string
function M.absolute(path)
  return fs.absolute(installed.resolve(path))
end

--- Checks the options now, and leaves reading or downloading until the dataset is used.
---@param options table
---@param named table<string, string> the public sets that suit this dataset
---@param what string
---@return fun(expect: string[]?): bl.Rows
function M.opener(options, named, what)
  local names = text.sorted_keys(named)
  if (options.path == nil) == (options.name == nil) then
    errors.misuse(
      "%s: give either `path`, or the `name` of a public set: %s",
      what,
      table.concat(names, ", ")
    )
  end
  if options.name and not named[options.name] then
    errors.misuse(
      "%s: no public set is named `%s`; %s",
      what,
      options.name,
      text.suggest(options.name, names)
    )
  end
  local path = options.path and not options.path:find("^https?://") and M.absolute(options.path)
  if path and not fs.stat(path) then
    local hint = named[options.path]
      and ('to download the public set, write name = "%s"'):format(options.path)
    errors.misuse(
      "%s: there is no file %s; %s",
      what,
      path,
      hint or "a relative path starts at the scenario's folder"
    )
  end
  return function(expect)
    return bl.rows(
      path or fs.absolute(options.name and public_set(options.name) or download.url(options.path)),
      {
        format = options.format,
        encoding = options.encoding,
        delimiter = options.delimiter,
        header_line = options.header_line,
        expect = expect,
      }
    )
  end
end

return M
