-- --plot-dataset-stats: histograms of prompt, output and total lengths, and the lengths of each request.
local canvas = require("benchlua.native.canvas")

local M = {}

local PANEL_WIDTH, PANEL_HEIGHT, PLOT_WIDTH, PLOT_HEIGHT = 480, 300, 390, 220
local LEFT_MARGIN, TOP_MARGIN, MAX_BINS = 66, 40, 30

---@class VllmPanel
---@field title string
---@field first integer the x of the first bar's left edge
---@field last integer
---@field layers { colour: integer, heights: number[] }[] the tallest first

---@param picture Canvas
---@param place integer 0 to 3, in reading order
---@param panel VllmPanel
local function draw(picture, place, panel)
  local left = place % 2 * PANEL_WIDTH + LEFT_MARGIN
  local bottom = math.floor(place / 2) * PANEL_HEIGHT + TOP_MARGIN + PLOT_HEIGHT
  local tallest = 2
  for _, height in ipairs(panel.layers[1].heights) do
    tallest = math.max(tallest, height + height % 2)
  end
  picture:write(panel.title, left + PLOT_WIDTH / 2, bottom - PLOT_HEIGHT - 24, 0.5)
  for half = 0, 2 do
    local y = bottom - PLOT_HEIGHT * half / 2
    picture:fill(left, y, PLOT_WIDTH, 1, half == 0 and canvas.INK or canvas.GRID)
    picture:write(("%d"):format(tallest * half / 2), left - 4, y - canvas.LETTER_HEIGHT / 2, 1)
  end
  picture:write(("%d"):format(panel.first), left, bottom + 8, 0)
  picture:write(("%d"):format(panel.last), left + PLOT_WIDTH, bottom + 8, 1)
  for _, layer in ipairs(panel.layers) do
    local step = PLOT_WIDTH / #layer.heights
    for i, height in ipairs(layer.heights) do
      local pixels = math.ceil(height / tallest * PLOT_HEIGHT)
      picture:fill(
        left + (i - 1) * step,
        bottom - pixels,
        step > 6 and step - 2 or step,
        pixels,
        layer.colour
      )
    end
  end
end

---@param title string
---@param lengths integer[]
---@param colour integer
---@return VllmPanel
local function histogram(title, lengths, colour)
  local least, most, counts = math.huge, 0, {}
  for _, length in ipairs(lengths) do
    least, most = math.min(least, length), math.max(most, length)
  end
  local bins = math.min(MAX_BINS, most - least + 1)
  for i = 1, bins do
    counts[i] = 0
  end
  for _, length in ipairs(lengths) do
    local bin = math.floor((length - least) / (most - least + 1) * bins) + 1
    counts[bin] = counts[bin] + 1
  end
  return { title = title, first = least, last = most, layers = { { colour = colour, heights = counts } } }
end

---@param prompts integer[] at least one length
---@param outputs integer[]
---@return string png
function M.png(prompts, outputs)
  local totals = {}
  for i = 1, #prompts do
    totals[i] = prompts[i] + outputs[i]
  end
  local picture = canvas.new(2 * PANEL_WIDTH, 2 * PANEL_HEIGHT)
  draw(picture, 0, histogram("REQUESTS BY PROMPT TOKENS", prompts, canvas.BLUE))
  draw(picture, 1, histogram("REQUESTS BY OUTPUT TOKENS", outputs, canvas.ORANGE))
  draw(picture, 2, histogram("REQUESTS BY PROMPT + OUTPUT TOKENS", totals, canvas.GREEN))
  draw(picture, 3, {
    title = "PROMPT + OUTPUT TOKENS BY REQUEST",
    first = 0,
    last = #prompts - 1,
    layers = { { colour = canvas.ORANGE, heights = totals }, { colour = canvas.BLUE, heights = prompts } },
  })
  return picture:png()
end

return M
