-- bl.datasets.random: made-up prompts of exact lengths, behind an optional shared prefix.
local bl = require("benchlua")
local errors = require("benchlua.util.errors")
local lengths = require("benchlua.datasets.shared.lengths")
local schema = require("benchlua.util.schema")
local synthetic = require("benchlua.datasets.shared.synthetic")

local WHAT = "bl.datasets.random"

local FIELDS = {
  prefix_tokens = { type = "integer", default = 0, min = 0 },
  images = "table",
}

local IMAGE_FIELDS = {
  count = { type = "integer", default = 1, min = 1, max = 1000 },
  width = { type = "integer", default = 512, min = 1, max = 16384 },
  height = { type = "integer", default = 512, min = 1, max = 16384 },
}

---@param ctx table
---@param item table
---@param images { count: integer, width: integer, height: integer }
local function add_images(ctx, item, images)
  local content = { { type = "text", text = item.prompt } }
  for i = 1, images.count do
    content[i + 1] = bl.media.image(ctx:image(images.width, images.height))
  end
  -- Only the server knows how many tokens an image takes.
  item.messages, item.prompt, item.input_tokens = { { role = "user", content = content } }, nil, nil
end

---@param given? table
---@return function dataset
return function(given)
  local options, input_length, output_length = synthetic.options(given, FIELDS, WHAT)
  local images = options.images and schema.check(options.images, IMAGE_FIELDS, WHAT .. ": images")
  local prefix = options.prefix_tokens
  if type(options.input_tokens) == "number" and prefix >= options.input_tokens then
    errors.misuse(
      "%s: input_tokens includes the prefix, so it must be above prefix_tokens (%d)",
      WHAT,
      prefix
    )
  end
  if images and options.token_ids then errors.misuse("%s: images cannot go with token_ids", WHAT) end
  local own_key = synthetic.own_key()

  return bl.dataset({
    name = "random",
    options = options,
    item = function(ctx)
      local own, total = lengths.budget(ctx, input_length(ctx), options, prefix + 1)
      local pieces = { { tokens = own - prefix } }
      if prefix > 0 then
        table.insert(pieces, 1, { tokens = prefix, key = own_key(ctx) .. "random prefix" })
      end
      local item = synthetic.item(ctx, options, pieces, total, output_length(ctx))
      if images then add_images(ctx, item, images) end
      return item
    end,
  })
end
