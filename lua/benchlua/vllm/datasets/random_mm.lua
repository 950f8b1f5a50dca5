-- vLLM's random-mm: a random prompt with made-up images and videos, of sizes drawn from weighted buckets.
local common = require("benchlua.vllm.datasets.common")
local errors = require("benchlua.util.errors")
local hash = require("benchlua.native.hash")
local image = require("benchlua.native.image")
local rng = require("benchlua.api.rng")
local synthetic = require("benchlua.vllm.datasets.synthetic")
local tables = require("benchlua.util.tables")
local video = require("benchlua.vllm.datasets.video")

---@alias VllmBucket { height: integer, width: integer, frames: integer, weight: number }

---@param bucket VllmBucket
---@return "image"|"video"
local function kind_of(bucket)
  return bucket.frames == 1 and "image" or "video"
end

---@param options table
---@return integer least items in a request
---@return integer most
local function item_counts(options)
  local room, counted = 0, {}
  for _, bucket in ipairs(options.buckets) do
    local kind = kind_of(bucket)
    local limit = options.limits[kind]
    if math.max(bucket.width, bucket.height) > image.MAX_SIDE then
      errors.usage("--random-mm-bucket-config: a side is at most %d pixels", image.MAX_SIDE)
    elseif bucket.weight > 0 and not counted[kind] then
      if type(limit) ~= "number" or limit < 0 or limit % 1 ~= 0 then
        errors.usage('--random-mm-limit-mm-per-prompt needs a count for "%s", since a bucket is one', kind)
      end
      room, counted[kind] = room + limit, true
    end
  end
  local least = math.floor(options.items * (1 - options.items_range))
  if least > room then
    errors.usage(
      "a request needs at least %d items, but --random-mm-limit-mm-per-prompt allows %d",
      least,
      room
    )
  end
  return least, math.min(room, math.ceil(options.items * (1 + options.items_range)))
end

---@param ctx table
---@param buckets VllmBucket[]
---@param left table<string, integer> room by kind
---@return VllmBucket
local function draw_bucket(ctx, buckets, left)
  local open, total = {}, 0
  for _, bucket in ipairs(buckets) do
    if bucket.weight > 0 and left[kind_of(bucket)] > 0 then
      open[#open + 1], total = bucket, total + bucket.weight
    end
  end
  local remaining = ctx.rng:float() * total
  for _, bucket in ipairs(open) do
    remaining = remaining - bucket.weight
    if remaining < 0 then return bucket end
  end
  return open[#open]
end

---@param ctx table
---@param bucket VllmBucket
---@param frames_per_s number
---@return table part
local function make_part(ctx, bucket, frames_per_s)
  local width, height = bucket.width, bucket.height
  if bucket.frames == 1 then return { type = "image_url", image_url = { url = ctx:image(width, height) } } end
  local frames, key = {}, rng.key(0, ctx:text(8))
  for i = 1, bucket.frames do
    frames[i] = image.jpeg(width, height, rng.key(key, i))
  end
  local encoded = hash.base64(video.mp4(frames, width, height, frames_per_s))
  return { type = "video_url", video_url = { url = "data:video/mp4;base64," .. encoded } }
end

return common.define({
  name = "random_mm",
  fields = tables.union(synthetic.RANDOM_FIELDS, {
    buckets = { type = "list", required = true },
    limits = { type = "table", default = { image = 255, video = 1 } },
    items = { type = "integer", min = 0, default = 1 },
    items_range = { type = "number", min = 0, max = 1, default = 0 },
    frames_per_s = { type = "number", above = 0, default = 30 },
  }),
  plan = function(options, first_ctx)
    local text_item, least, most = synthetic.random_items(options, first_ctx), item_counts(options)
    return function(ctx, index)
      local item, left, media = text_item(ctx, index), tables.union(options.limits), {}
      for i = 1, ctx.rng:int(least, most) do
        local bucket = draw_bucket(ctx, options.buckets, left)
        left[kind_of(bucket)] = left[kind_of(bucket)] - 1
        media[i] = make_part(ctx, bucket, options.frames_per_s)
      end
      return {
        messages = common.with_media(item.prompt, media),
        shared_tokens = item.shared_tokens,
        max_tokens = item.max_tokens,
      }
    end
  end,
})
