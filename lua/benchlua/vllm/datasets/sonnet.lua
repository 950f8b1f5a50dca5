-- The sonnet dataset of older vLLM: ours, with room left for the chat template that it put around a prompt.
local common = require("benchlua.vllm.datasets.common")
local errors = require("benchlua.util.errors")
local sonnet = require("benchlua.datasets.sonnet")
local tables = require("benchlua.util.tables")

return common.define({
  name = "sonnet",
  fields = tables.union(common.TEMPLATE_FIELDS, {
    path = { type = "string", required = true },
    input_tokens = { type = "integer", min = 1, default = 550 },
    output_tokens = { type = "integer", min = 1, default = 150 },
    prefix_tokens = { type = "integer", min = 0, default = 200 },
  }),
  plan = function(options, first_ctx)
    local render = common.renderer(first_ctx, options)
    local tokenizer = first_ctx.tokenizer
    local around = tokenizer:count(render("a")) - tokenizer:count("a")
    local own = options.input_tokens - around
    if own <= math.max(options.prefix_tokens - around, 0) then
      errors.usage(
        "--sonnet-input-len must be above --sonnet-prefix-len, and the template's %d tokens",
        around
      )
    end
    local verse = sonnet({
      path = options.path,
      input_tokens = own,
      output_tokens = options.output_tokens,
      prefix_tokens = math.max(options.prefix_tokens - around, 0),
    })
    return function(ctx)
      local item = verse(ctx)
      local prompt = render(item.prompt)
      return {
        prompt = prompt,
        input_tokens = ctx.tokenizer:count(prompt),
        shared_tokens = item.shared_tokens + around,
        max_tokens = options.output_tokens,
      }
    end
  end,
})
