local bl = require("benchlua")
local common = require("benchlua.backends.shared.common")
local openai = require("benchlua.backends.shared.openai")

local SETTINGS = { "size", "quality", "response_format", "output_format", "seed" }

---@param image any
---@return true?
local function is_image(image)
  return type(image) == "table" and ((image.b64_json or "") ~= "" or (image.url or "") ~= "") or nil
end

---@param count integer more finished images
---@param out bl.Out
local function add_images(count, out)
  out.state.images = (out.state.images or 0) + count
  out:results(out.state.images)
  out:usage({ images = out.state.images })
end

---@param event table
---@param out bl.Out
local function decode(event, out)
  local finished = event.type == "image_generation.completed"
  if common.problem(event) or event.type == "error" then return out:fail(event) end
  if out.framing == "body" then
    add_images(#common.map(event.data, is_image), out)
  elseif is_image(event) then
    add_images(finished and 1 or 0, out)
    out:tick()
  end
  out:usage(event.usage)
end

return bl.backend({
  description = "OpenAI image generation (/v1/images/generations), on any server",
  end_marker = false,
  port = 8000,
  key_env = "OPENAI_API_KEY",
  metrics_path = "/metrics",
  generates = false,
  quantities = { images = {} },
  sample = { prompt = "A red square." },
  request = function(request, target)
    local n, partials =
      common.whole_setting(request, target, "n"), common.setting(request, target, "partial_images")
    local body = { model = request.model, prompt = common.prompt(request), n = n }
    for _, name in ipairs(SETTINGS) do
      body[name] = common.setting(request, target, name)
    end
    local streamed = common.setting(request, target, "stream")
    -- OpenAI streams one image at a time, and none of DALL-E's.
    if streamed == nil then
      streamed = partials or (n or 1) == 1 and not (request.model or ""):find("^dall%-e")
    end
    if streamed then
      body.stream, body.partial_images = true, partials or 1
    end
    return { path = "/v1/images/generations", json = body, framing = not streamed and "body" or nil }
  end,
  decode = decode,
  -- Most servers but OpenAI's ignore `stream`.
  other = function(text, out)
    local whole = bl.json.decode(text)
    if type(whole) ~= "table" then error("the reply is neither JSON nor an event stream: " .. text, 0) end
    out:whole()
    decode(whole, out)
  end,
  needs_model = false,
  models = openai.models,
})
