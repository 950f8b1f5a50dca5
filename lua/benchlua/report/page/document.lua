-- One report page in the making: its building blocks, and the self-contained file around them.
local assets = require("benchlua.native.assets")
local digest = require("benchlua.report.digest")
local figures = require("benchlua.metrics.figures")
local hash = require("benchlua.native.hash")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local markup = require("benchlua.report.markup")
local pace = require("benchlua.record.pace")
local secrets = require("benchlua.util.secrets")
local text = require("benchlua.util.text")

local h = markup.element

---@class report.Axis
---@field unit? string "ms", "share", "change", "time" (of the run), "nines" (percentiles), or a plain number
---@field title? string
---@field min? number
---@field max? number
---@field least? number the axis reaches at least this far
---@field log? boolean
---@field bare? boolean no tick labels
---@field counted? string[] ticks only at 1, 2, 3..., with these names if it has any
---@field labels? string[] names for 0, 1, 2..., from the top

---@class report.Series
---@field label? string
---@field colour string a variable of page.css
---@field style "line"|"dashed"|"bins"|"dots"|"bars"|"spans"|"halo"|"points"
---@field width? number of bars and spans, in pixels
---@field joined? boolean
---@field points any[][] each { x, y, name?, shape?, short name? }; a y of false breaks the line.
---A span is { from, y, to, name }.

---@class report.Chart what charts.js draws
---@field title string
---@field note? string
---@field wide? boolean
---@field tall? boolean
---@field x report.Axis
---@field y report.Axis
---@field series report.Series[]
---@field rules? { x: number?, y: number?, label: string?, colour: string }[]

---@class report.Document
---@field marks { from: number, to: number, label: string, shaded: boolean }[] stages on every time axis
---@field private charts report.Chart[]
---@field private sections report.Content[]
---@field private links report.Content[]
---@field private terms table<string, string> definitions of the figures that the page names
---@field private thin boolean
local Document = {}
Document.__index = Document

---A figure's name, with its definition on hover and a link to it.
---@param name string
---@param words? string
---@return report.Content
function Document:term(name, words)
  local figure = figures.parse(name) or figures.parse(name .. ".mean") -- a distribution by itself
  words = words or digest.title(name)
  if not figure then return words end
  self.terms[figure.base] = figure.definition
  return h("a.term", { href = "#define-" .. figure.base, title = figure.definition, words })
end

---@param path string
---@return string url that names this file and nothing else, whatever the path holds
local function file_link(path)
  local encoded = text.escape_url(path, "[^%w/._~=,-]")
  return encoded:sub(1, 1) == "/" and "file:///" .. encoded:gsub("^/+", "") or "./" .. encoded
end

---@param cell report.Cell
---@return report.Content
function Document:cell(cell)
  if cell.term then return self:term(cell.term, cell[1]) end
  if cell.tone then return h("span.badge." .. cell.tone, cell[1]) end
  if cell.link then return h("a", { href = file_link(cell.link), cell[1] }) end
  if cell.code then return h("code", cell[1]) end
  if not cell.figure then return cell[1] end
  if cell.unsound then
    local why = "Unsound. " .. (pace.REASONS[cell.unsound] or "")
    return h("span.unsound", { ["data-figure"] = cell.figure, title = why, cell[1] })
  end
  self.thin = self.thin or cell.thin or false
  local hint = cell.thin and "Few samples: under 10 lie above this percentile"
  return h(cell.thin and "span.thin" or "span", { ["data-figure"] = cell.figure, title = hint, cell[1] })
end

---@param source report.Table
---@return report.Markup? table nil without rows
function Document:table(source)
  if #source.rows == 0 then return nil end
  local function row(cells, tag)
    local rendered = {}
    for i, cell in ipairs(cells) do
      local align = source.head[i].align
      rendered[i] = h(align and tag .. "." .. (tag == "th" and "left" or align) or tag, self:cell(cell))
    end
    return h("tr", rendered)
  end
  local rows = {}
  for i, cells in ipairs(source.rows) do
    rows[i] = row(cells, "td")
  end
  return h("table", { h("thead", row(source.head, "th")), h("tbody", rows) })
end

---@param title string?
---@param content report.Content?
---@param note? string|false
---@return report.Markup? card nil without content
function Document:card(title, content, note)
  return content and h("div.card", { title and h("h3", title), content, note and h("p.note", note) }) or nil
end

---@param entries report.Content[][] each { label, value }; those without a value are left out
---@return report.Markup
function Document:list(entries)
  local items = {}
  for _, entry in ipairs(entries) do
    items[#items + 1] = entry[2] and { h("dt", entry[1]), h("dd", entry[2]) } or nil
  end
  return h("dl", items)
end

---@param sentences string[]?
---@return report.Markup? list nil without any
function Document:bullets(sentences)
  local items = lists.map(sentences, function(sentence)
    return h("li", sentence)
  end)
  return items[1] and h("ul", items)
end

---@param status { tone: report.Tone, title: string, reasons: string[] }
---@param details? report.Content
---@return report.Markup
function Document:verdict(status, details)
  return h(
    "div.card.verdict." .. status.tone,
    { h("h3", status.title), self:bullets(status.reasons), details }
  )
end

---@param messages string[]?
---@return report.Markup? card nil without any
function Document:warnings(messages)
  local list = self:bullets(messages)
  return list and h("div.card.verdict.warn", { h("b", "Warnings"), list })
end

---@param chart report.Chart?
---@return report.Markup? figure nil if there is nothing to draw
function Document:chart(chart)
  if not chart then return nil end
  local drawn = lists.map(chart.series, function(series)
    return lists.pluck(series.points, 2)[1] and series
  end)
  if #drawn == 0 then return nil end
  chart.series, chart.rules = drawn, json.array(chart.rules)
  table.insert(self.charts, chart)
  local canvas = h("canvas", { id = "chart-" .. #self.charts, role = "img", ["aria-label"] = chart.title })
  return h(chart.wide and "figure.card.wide" or "figure.card", {
    h("figcaption", h("span", chart.title)),
    h(chart.tall and "div.plot.tall" or "div.plot", canvas),
    chart.note and h("p.note", chart.note),
  })
end

---Adds a section, unless it has no cards.
---@param title string
---@param cards report.Content[] may have holes
function Document:section(title, cards)
  if table.maxn(cards) == 0 then return end
  local id = title:lower():gsub("%W+", "-")
  table.insert(self.links, h("a", { href = "#" .. id, title }))
  table.insert(self.sections, h("section", { id = id, h("h2", title), h("div.grid", cards) }))
end

---@private
function Document:add_definitions()
  local items = {}
  for _, name in ipairs(text.sorted_keys(self.terms)) do
    items[#items + 1] = { h("dt", { id = "define-" .. name, h("code", name) }), h("dd", self.terms[name]) }
  end
  local note = self.thin and "* Few samples: under 10 lie above this percentile, so it may not repeat."
  self:section("Definitions", { self:card(nil, items[1] and h("dl", items), note) })
end

---@param value number
---@return number? rounded to what a chart can show
local function rounded(value)
  -- A timeline has tens of thousands, and formatting is slow.
  if value % 1 == 0 then return value end
  if not (value >= 0.001 and value < 1e7) then return tonumber(("%.7g"):format(value)) end
  local scale = value < 10 and 1e6 or 10 ^ (6 - math.floor(math.log10(value)))
  return math.floor(value * scale + 0.5) / scale
end

---@param value any a part of chart data that is no table
---@return any
local function plain(value)
  if type(value) == "number" then return rounded(value) or json.null end
  if type(value) == "string" then return text.printable(secrets.redact(value)) end
  return value
end

---Chart data as the page holds it: text made safe, numbers cut short. Points are many, so they are not copied.
---@param value any
---@return any
local function for_script(value)
  if type(value) ~= "table" then return plain(value) end
  local copy = setmetatable({}, getmetatable(value))
  for key, member in pairs(value) do
    copy[key] = key == "points" and member or for_script(member)
  end
  for _, point in ipairs(value.points or {}) do
    for i, member in pairs(point) do
      point[i] = plain(member) or json.null
    end
  end
  return copy
end

---@param page { kind: string, name: string, mock: boolean?, facts: string[][], top: report.Content, version: string?, origin: string? }
---@return string html
function Document:render(page)
  self:add_definitions()
  local facts, scripts, allowed = {}, {}, {}
  for i, fact in ipairs(page.facts) do
    facts[i] = h("span", { fact[1], " ", h("b", fact[2]) })
  end
  for i, name in ipairs({ "vendor/chart.js", "benchlua/report/page/charts.js" }) do
    local source = assert(assets.read(name))
    scripts[i], allowed[i] =
      h("script", markup.trusted(source)), ("'sha256-%s'"):format(hash.base64(hash.sha256(source)))
  end
  -- The policy is a second lock: whatever the page holds, it runs these two scripts alone and fetches nothing.
  local policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src "
    .. table.concat(allowed, " ")
  local data = json.encode(for_script({ charts = json.array(self.charts), marks = json.array(self.marks) }))
  local head = h("head", {
    h("meta", { charset = "utf-8" }),
    h("meta", { ["http-equiv"] = "Content-Security-Policy", content = policy }),
    h("meta", { name = "viewport", content = "width=device-width, initial-scale=1" }),
    h("link", { rel = "icon", href = "data:," }),
    h("title", page.name .. (page.mock and " (simulated server)" or "")),
    h("style", markup.trusted(assert(assets.read("benchlua/report/page/page.css")))),
  })
  local body = h("body", {
    h("header", {
      h("p.kind", "benchlua " .. page.kind),
      h("h1", { page.name, page.mock and h("span.badge.warn", "simulated server") }),
      h("p.facts", facts),
      h("nav", self.links),
    }),
    h("main", { page.top, self.sections }),
    h(
      "footer",
      ("Measured by benchlua %s. %s"):format(
        page.version or "",
        page.origin or "The figures are those of summary.json."
      )
    ),
    h(
      "script",
      { type = "application/json", id = "chart-data", markup.trusted((data:gsub("<", "\\u003c"))) }
    ),
    scripts,
  })
  return "<!doctype html>\n" .. h("html", { lang = "en", head, body }).source
end

local document = {}

local COLOURS = { "blue", "orange", "teal", "purple", "pink", "green", "grey" }

---@param number integer of a series
---@return string
function document.colour(number)
  return COLOURS[(number - 1) % #COLOURS + 1]
end

---@return report.Document
function document.new()
  return setmetatable(
    { charts = {}, marks = {}, sections = {}, links = {}, terms = {}, thin = false },
    Document
  )
end

return document
