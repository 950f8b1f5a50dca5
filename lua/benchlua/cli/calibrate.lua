-- `benchlua calibrate`: what this machine can generate truthfully, and which limits to raise.
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local limits = require("benchlua.run.limits")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local parsers = require("benchlua.cli.parser")
local system = require("benchlua.native.system")
local text = require("benchlua.util.text")
local units = require("benchlua.util.units")

local AMPLE_DESCRIPTORS, AMPLE_PORTS = 65536, 50000
local LIMITED_BY = {
  client = "the next step was INVALID",
  mock = "the mock, which shares this machine, fell behind first",
  descriptors = "the next step needs more open files or ports",
  ceiling = "no higher step was tried (see --steps)",
}

local parser = parsers.new(
  "calibrate",
  "Find how many streams, events and requests one benchlua process can generate truthfully here. "
    .. "The load goes to the built-in mock, on loopback, and doubles at each step."
)
parser:option("--step-time", "How long each step holds its load.", "2s"):argname("TIME")
parser:option("--steps", "The most steps for each kind of load.", "6"):argname("N")
parser:flag("--json", "Print JSON in place of the table.")
parser:flag("--quiet -q", "Show no progress.")

local M = { parser = parser }

---@return { cores: integer, descriptors: integer, ports: integer? }
local function machine_limits()
  local low, high = (fs.read("/proc/sys/net/ipv4/ip_local_port_range") or ""):match("(%d+)%s+(%d+)")
  return {
    cores = system.host().cores,
    descriptors = system.descriptor_limit(),
    ports = low and high - low + 1,
  }
end

---@param machine table
---@return string[]
local function advise(machine)
  local files =
    "A process may open %s files, one for each stream. For more, raise the hard limit: ulimit -Hn."
  local ports =
    "%s local ports bound the streams to one address. For more: sysctl net.ipv4.ip_local_port_range='10240 65535'."
  return lists.present(
    machine.descriptors < AMPLE_DESCRIPTORS and files:format(text.thousands(machine.descriptors)),
    (machine.ports or AMPLE_PORTS) < AMPLE_PORTS and ports:format(text.thousands(machine.ports)),
    machine.cores >= 4
      and ("With %d cores, try up to --workers %d for more."):format(machine.cores, machine.cores / 2),
    machine.cores < 4 and "For more, use a machine with more cores and --workers, or several with --shard."
  )
end

---@param reaches Reach[]
---@param advice string[]
---@return string
local function describe(reaches, advice)
  local lines = { "One benchlua process on this machine truthfully generated:", "" }
  for _, reach in ipairs(reaches) do
    lines[#lines + 1] = ("%9s %s"):format(
      reach.reached and text.thousands(reach.reached) or "none of the",
      reach.words
    )
    lines[#lines + 1] = reach.reached
      and ("          p99 lag %.2f ms, p99 timing error %.2f ms, %.2f cores%s"):format(
        reach.lag_p99_ms,
        reach.stamp_error_p99_ms,
        reach.cores,
        reach.rss_mb and (", %.0f MB"):format(reach.rss_mb) or ""
      )
    lines[#lines + 1] = "          "
      .. LIMITED_BY[reach.limited_by]
      .. (reach.reason and ": " .. reach.reason or "")
  end
  lines[#lines + 1] = "\nThese are for plain HTTP; TLS, HTTP/2 and a proxy cost more."
  return table.concat(lines, "\n") .. "\n" .. table.concat(advice, "\n") .. "\n"
end

---@param args table
---@return integer exit_code
function M.main(args)
  local seconds, steps = units.seconds(args.step_time) or 0, tonumber(args.steps) or 0
  if seconds <= 0 then errors.usage("--step-time needs a time such as 2s") end
  if not (steps >= 1 and steps % 1 == 0) then errors.usage("--steps needs a whole number of 1 or more") end
  log.quiet = args.quiet or false
  local machine = machine_limits()
  local in_flight = math.min(limits.possible(machine.descriptors), machine.ports or math.huge)
  local reaches =
    require("benchlua.studies.calibrate").run({ seconds = seconds, steps = steps, in_flight = in_flight })
  local advice = advise(machine)
  if not args.json then
    log.out(describe(reaches, advice))
    return 0
  end
  local result = { machine = machine, advice = advice }
  for _, reach in ipairs(reaches) do
    result[reach.name], reach.name, reach.words = reach, nil, nil
  end
  log.out(json.pretty(result) .. "\n")
  return 0
end

return M
