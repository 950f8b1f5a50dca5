-- `benchlua replay FILE|FOLDER --url URL`, which is `run --replay` with a dry run of its own.
local description = require("benchlua.datasets.sessions.description")
local format = require("benchlua.metrics.format")
local layout = require("benchlua.report.layout")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local options = require("benchlua.cli.options")
local origins = require("benchlua.api.origins")
local outputs = require("benchlua.cli.outputs")
local parsers = require("benchlua.cli.parser")
local scenario_file = require("benchlua.run.scenario_file")
local study = require("benchlua.cli.study")
local units = require("benchlua.util.units")

local UNUSED = lists.set({ "scenario", "replay", "input", "output", "prompts", "column", "preset" })

local parser = parsers.new(
  "replay",
  "Play recorded agent sessions or a gateway's log, on the recording's clock or with --concurrency sessions "
    .. "alive. --dry-run describes the recording."
)
parser:argument("replay", "The recording. Its format is told by its content."):argname("FILE|FOLDER")
options.add(parser, UNUSED)
parsers.add(parser, "With --repeat or a list", study.FLAGS)
outputs.add(parser, { load = true })

local M = { parser = parser }

---@param label string
---@param values number[]
---@return string[]?
local function spread_row(label, values)
  table.sort(values)
  local row = { label }
  for i, share in ipairs({ 0, 0.5, 0.9, 0.99, 1 }) do
    row[i + 1] = format.number(values[math.max(1, math.ceil(share * #values))])
  end
  return values[1] and row
end

---@param recording Recording
---@return string
local function describe(recording)
  local found, sessions = description.of(recording), recording.sessions
  local span_s = sessions[#sessions].at
  local rows = { { "As played", "min", "p50", "p90", "p99", "max" } }
  rows[#rows + 1] = spread_row("calls in a session", found.calls)
  rows[#rows + 1] = spread_row("input tokens", found.input)
  rows[#rows + 1] = spread_row("output tokens", found.output)
  rows[#rows + 1] = spread_row("think time (s)", found.think_s)
  local function line(label, template, ...)
    return layout.paragraph(("%-14s"):format(label), template:format(...))
  end
  local lines = {
    line("Format", "%s, in %s", recording.reader.name, format.plural(#recording.files, "file")),
    line(
      "Sessions",
      "%s with %s, starting %s",
      format.plural(#sessions, "session"),
      format.plural(#found.input, "call"),
      span_s > 0 and "over " .. units.duration(span_s)
        or "all at once, unless --concurrency or --rate is given"
    ),
    line("Prefix reuse", "%s of input tokens would hit a cache without limit", format.share(found.reuse)),
  }
  for _, change in ipairs(recording.changes) do
    lines[#lines + 1] = line("Changed", "%s", change)
  end
  local note = found.estimated and "\nLengths of recorded text are estimates, at 4 bytes a token." or ""
  return layout.page({ table.concat(lines, "\n"), layout.table(rows) .. note })
end

---@param args table
---@return integer exit_code
function M.main(args)
  if not args.dry_run then return require("benchlua.cli.run").main(args) end
  local overrides = options.read(args)
  local dataset = scenario_file.file(args.scenario, overrides).workloads.default.dataset
  log.out(describe(assert(origins.of(dataset)).recording()))
  return 0
end

return M
