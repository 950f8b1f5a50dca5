-- The loads of the memory benchmark, one for each value of `load`.
local bl = require("benchlua")

local load = bl.param("load", "short", "short, prompts, unsized, session, images, vectors or text")
local LONG = 128 * 1024
local LOADS = {}

function LOADS.short()
  return { dataset = bl.datasets.random({ input_tokens = 32, output_tokens = 8 }) }
end

function LOADS.prompts()
  return { dataset = bl.datasets.random({ input_tokens = LONG, output_tokens = 8 }) }
end

-- As rows of a file are: only the server knows how many tokens they have.
function LOADS.unsized()
  return {
    dataset = function(ctx)
      return { prompt = ctx:text(LONG), max_tokens = 8 }
    end,
  }
end

function LOADS.session()
  local scenario = LOADS.prompts()
  function scenario.session(ctx)
    ctx:send(ctx.item)
  end
  return scenario
end

function LOADS.images()
  local pixels = ("QUJD"):rep(5e6 / 3)
  return {
    target = { backend = "openai-chat" },
    dataset = function(ctx)
      local url = ("data:image/jpeg;base64,%08d%s"):format(ctx.index, pixels)
      local content = { { type = "text", text = "Describe this." }, bl.media.image(url) }
      return { messages = { { role = "user", content = content } }, max_tokens = 8 }
    end,
  }
end

function LOADS.vectors()
  return {
    target = { backend = "openai-embeddings", extra = { dimensions = 4096, encoding_format = "float" } },
    dataset = function()
      return { input = { "a", "b", "c", "d", "e", "f", "g", "h" } }
    end,
  }
end

function LOADS.text()
  return {
    dataset = bl.datasets.random({ input_tokens = 32, output_tokens = LONG }),
    target = { stream = false },
  }
end

local scenario = assert(LOADS[load], "there is no such load")()
scenario.target = scenario.target or {}
scenario.target.backend = scenario.target.backend or "openai"
scenario.target.model, scenario.target.tokenizer = "m", false
scenario.load = { concurrency = 1, requests = 1 }
return bl.scenario(scenario)
