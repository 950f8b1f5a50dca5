-- The part of a run's page that says what happened and why, and the pictures of the engine's steps.
local markup = require("benchlua.report.markup")
local why = require("benchlua.report.why")

local h = markup.element

local MAX_ENGINES = 4

local M = {}

---The load in words, the result and the causes.
---@param summary table
---@param run table
---@return report.Markup
function M.lead(summary, run)
  local result, causes, misses = why.result(summary), {}, {}
  for i, entry in ipairs(summary.why or {}) do
    causes[i] = h("div.cause", {
      h("h3", why.heading(entry)),
      h("p", entry.evidence),
      h("p", { h("b", "What to try: "), entry.advice }),
    })
  end
  for i, sentence in ipairs(why.slo_misses(summary)) do
    misses[i] = h("p", { h("b", "SLO: "), sentence })
  end
  return h("div.card.lead." .. ((causes[1] or misses[1]) and "warn" or "plain"), {
    h("p", { h("b", "Load: "), why.load(summary, run) }),
    result and h("p", { h("b", "Result: "), result }),
    misses,
    causes,
  })
end

---@param picture explain.Picture
---@param suffix string
---@param x report.Axis
---@return report.Chart steps
---@return report.Chart running
local function charts_of(picture, suffix, x)
  local function dots(label, colour, points, style)
    return { label = label, colour = colour, style = style or "dots", joined = false, points = points }
  end
  local steps = picture.steps
  local note = "Each dot is a step, as the gap between the tokens of the running streams."
    .. (steps.preempted[1] and " A preempted request is drawn where its pause began, at its length." or "")
  return {
    title = "The engine's steps" .. suffix,
    note = note .. (picture.sampled and " This run is long, so only some windows of it are drawn." or ""),
    wide = true,
    tall = true,
    x = x,
    y = { unit = "ms", log = true, min = picture.usual_ms / 2, max = picture.longest_ms * 1.5 },
    series = {
      dots("preempted request", "purple", steps.preempted, "points"),
      dots("stalled by a prefill", "red", steps.stall, "points"),
      dots("stalled, cause unknown", "grey", steps.unexplained, "points"),
      dots("with a prefill", "orange", steps.prefill),
      dots("decoding only", "blue", steps.decode),
    },
  }, {
    title = "Streams in each step" .. suffix,
    wide = true,
    x = x,
    y = { least = 2 },
    series = { dots("streams", "blue", picture.running) },
  }
end

---@param page report.Document
---@param summary table
---@param pictures explain.Picture[]
---@param x report.Axis
function M.engine_section(page, summary, pictures, x)
  local fitted = why.engine(summary)
  local cards = { page:card(nil, fitted and h("p", "As the records show it: " .. fitted .. ".")) }
  for i = 1, math.min(#pictures, MAX_ENGINES) do
    local steps, running = charts_of(pictures[i], pictures[2] and " on " .. pictures[i].name or "", x)
    cards[2 * i], cards[2 * i + 1] = page:chart(steps), page:chart(running)
  end
  page:section("Engine", cards)
end

return M
