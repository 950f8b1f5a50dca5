-- The top of a plan's page: the answer's figures, the settings ranked, and what it all assumes.
local format = require("benchlua.metrics.format")
local h = require("benchlua.report.markup").element
local lists = require("benchlua.util.lists")
local plan_digest = require("benchlua.report.plan_digest")

local M = {}

---@param study table
---@return report.Markup? the best plan's figures
function M.tiles(study)
  local best, tiles = study.plans[1], {}
  if not (study.complete and best and best.capacity) then return nil end
  local function tile(label, value, note)
    tiles[#tiles + 1] = value
      and h("div.card.tile", { h("div.label", label), h("div.value", value), h("small", note) })
  end
  tile("Replicas", format.count(best.replicas), best.gpus and format.plural(best.gpus, "GPU") .. " in all")
  tile("Capacity of one", format.figure(best.capacity, "/s"), plan_digest.interval(best))
  tile("Headroom", format.share(best.headroom), "above the demand")
  tile("An hour", best.cost_per_hour and plan_digest.money(best.cost_per_hour), "for the whole fleet")
  tile(
    "1M output tokens",
    best.cost_per_m_output and plan_digest.money(best.cost_per_m_output),
    "at the demand"
  )
  return h("div.tiles", { style = "--columns: " .. #tiles, tiles })
end

---Plain elements rather than a canvas, so that long names wrap on a phone.
---@param study table
---@return report.Markup?
local function ranked_bars(study)
  local longest, rows = 0, {}
  for _, fleet in ipairs(study.plans) do
    longest = math.max(longest, fleet.high or fleet.capacity or 0)
  end
  local function span(from, to)
    return ("left: %.1f%%; width: %.1f%%"):format(100 * from / longest, 100 * (to - from) / longest)
  end
  for i, fleet in ipairs(longest > 0 and study.plans or {}) do
    local cost = fleet.cost_per_hour and (", %s an hour"):format(plan_digest.money(fleet.cost_per_hour))
    rows[i] = h("div.rank." .. plan_digest.TONES[fleet.result], {
      h(
        "div",
        { plan_digest.label(study, fleet), " ", fleet.result ~= "slower" and h("span.badge", fleet.result) }
      ),
      h("div.track", fleet.capacity and {
        h("div.bar", { style = span(0, fleet.capacity) }),
        fleet.high and h("div.whisker", { style = span(fleet.low, fleet.high) }),
      }),
      h("div", fleet.capacity and {
        h("b", format.figure(fleet.capacity, "/s")),
        ": ",
        format.plural(fleet.replicas, "replica"),
        cost,
      } or "no rate passed"),
    })
  end
  return rows[1] and h("div", rows)
end

---@param page report.Document
---@param study table
function M.sections(page, study)
  local failures = lists.map(lists.where(study.plans, "result", "failed"), function(fleet)
    local why, log = ("It %s."):format(plan_digest.failure(fleet)), fleet.server_log
    return page:card(
      plan_digest.label(study, fleet),
      { h("p", why), log and h("pre", table.concat(log, "\n")) }
    )
  end)
  page:section("Settings", {
    page:card(
      ("%s a second that one replica can serve, the best setting first"):format(
        (plan_digest.unit(study):gsub("^%l", string.upper))
      ),
      ranked_bars(study),
      "The line on each bar is the range in which the true capacity lies. A dropped setting lost in short runs, so its range is wide."
    ),
    page:card("What the plan assumes", page:bullets(study.assumptions)),
    page:card(nil, page:table(plan_digest.table(study))),
  })
  page:section("Failed settings", failures)
end

return M
