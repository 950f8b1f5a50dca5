-- What vLLM's datasets share: a plan of requests made once, and counts as its tokenizer makes them.
local counting = require("benchlua.vllm.datasets.counting")
local datasets = require("benchlua.api.dataset")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local schema = require("benchlua.util.schema")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local M = {}

---@alias VllmItemMaker fun(ctx: table, index: integer): table

---@class VllmDatasetSpec
---@field name string
---@field fields table its options, as schema rules
---@field made_up? boolean its prompts have exact lengths, so its plan follows what the server counts
---@field plan fun(options: table, ctx: table): VllmItemMaker, integer?

local SHARED_FIELDS = {
  count = { type = "integer", min = 0, required = true },
  seed = { type = "integer", min = 0, max = 2 ^ 32 - 1 },
}

---Makes a dataset's constructor. `plan` runs at the first item, and gives a maker of items, and their number if
---that is not `count`. An item's `input_tokens` counts its own text; what the server adds is added here.
---@param spec VllmDatasetSpec
---@return fun(options: table): function
function M.define(spec)
  return function(given)
    local options =
      schema.check(given or {}, tables.union(SHARED_FIELDS, spec.fields), "vllm.datasets." .. spec.name)
    local total, make, overhead
    local function size(ctx)
      if spec.made_up and not total then counting.align_with_server(ctx) end
      if not total or spec.made_up and overhead ~= counting.overhead(ctx) then
        overhead = counting.overhead(ctx)
        make, total = spec.plan(tables.union({ seed = ctx.seed }, options), ctx)
        total = total or options.count
      end
      return total
    end
    local function item(ctx)
      local index = ctx.index
      if index > size(ctx) and ctx.phase == "measure" then return nil end
      local made = tables.union(make(ctx, (index - 1) % total + 1), { total = total })
      if made.input_tokens and made.prompt then made.input_tokens = made.input_tokens + ctx:overhead() end
      return made
    end
    return datasets.define({ name = "vllm." .. spec.name, options = options, size = size, item = item })
  end
end

---@param ctx table
---@param messages table[]
---@param arguments? table
---@return { pieces: string[], trims: boolean }|false template the text around each message's content
local function learn_template(ctx, messages, arguments)
  local marked = {}
  for i, message in ipairs(messages) do
    marked[i] = { role = message.role, content = ("\nBENCHLUA%dMARK\n"):format(i) }
  end
  local rendered, pieces, at = ctx:apply_template(marked, arguments) or "", {}, 1
  local trims = not rendered:find(marked[#marked].content, 1, true)
  for i, message in ipairs(marked) do
    local first, last = rendered:find(trims and message.content:sub(2, -2) or message.content, at, true)
    if not first then
      log.warn_once(
        "vllm template",
        "the server gave no chat template, so prompts go without the one that vLLM would add; "
          .. "use --backend openai-chat to have it applied, or --skip-chat-template to accept this"
      )
      return false
    end
    pieces[i], at = rendered:sub(at, first - 1), last + 1
  end
  pieces[#pieces + 1] = rendered:sub(at)
  return { pieces = pieces, trims = trims }
end

---Returns a function that renders a user's turn as one prompt. The server is asked once, with marks in place
---of the contents, since a call for each of a thousand prompts would hold up the start.
---@param ctx table
---@param options { template: boolean?, template_arguments: table? }
---@return fun(user: string, system: string?): string every call has a system prompt, or none has
function M.renderer(ctx, options)
  local template
  return function(user, system)
    local messages =
      lists.present(system and { role = "system", content = system }, { role = "user", content = user })
    if template == nil then
      template = options.template and learn_template(ctx, messages, options.template_arguments) or false
    end
    local parts = { template and template.pieces[1] or "" }
    for i, message in ipairs(messages) do
      parts[#parts + 1] = template and template.trims and text.trim(message.content) or message.content
      parts[#parts + 1] = template and template.pieces[i + 1] or i < #messages and "\n\n" or ""
    end
    return table.concat(parts)
  end
end

M.TEMPLATE_FIELDS = { template = "boolean", template_arguments = "table" }

---@param prompt string
---@param media table[] content parts
---@return table[] messages
function M.with_media(prompt, media)
  return { { role = "user", content = { { type = "text", text = prompt }, unpack(media) } } }
end

return M
