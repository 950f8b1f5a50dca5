-- Vision requests, by image size. Each image is new, so no cache of the server can answer for it.
-- For your own pictures, use bl.media.image("photo.jpg").
--   benchlua run scenarios/vision.lua --mock --requests 12
local bl = require("benchlua")

local images = bl.param("images", 1, "images in each request")

local SIZES = { { 320, 240 }, { 640, 480 }, { 1280, 720 } }

return bl.scenario({
  target = { url = "http://localhost:8000" },
  dataset = function(ctx)
    local width, height = unpack(SIZES[(ctx.index - 1) % #SIZES + 1])
    local content = {}
    for i = 1, images do
      content[i] = bl.media.image(ctx:image(width, height))
    end
    table.insert(content, { type = "text", text = "Describe what you see." })
    return {
      messages = { { role = "user", content = content } },
      max_tokens = 64,
      tags = { size = width .. "x" .. height },
    }
  end,
  load = { rate = 4, duration = "1m" },
})
