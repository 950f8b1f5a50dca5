-- Whether the client distorted the run. Nothing that the server does can make a run invalid.
local LATE_MS = require("benchlua.metrics.client").LATE_MS
local format = require("benchlua.metrics.format")
local json = require("benchlua.util.json")

local M = {}

local MAX_HARMED_FRAME_SHARE = 0.005
local MAX_HARMED_FIRST_SHARE = 0.01
local MAX_LATE_SHARE = 0.01
local MAX_EMPTY_SLOT_SHARE = 0.1
local MAX_STALLED_SHARE = 0.002
-- In a run of few requests one hiccup is already over these shares. Fewer harmed samples than this
-- count only when the harm is a real part of the figure that they belong to.
local FEW_SAMPLES = 10
local MATERIAL_SHARE = 0.1
-- Starting a handful of very short requests takes a large share of next to no time.
local MIN_EMPTY_SLOT_MS = 20

local MORE_CPU = "Run the client on an idle machine or on cores of its own, or split the load with --workers."
local FASTER_SCRIPT =
  "Make the scenario's Lua (dataset, session, check) faster, or split the load with --workers."
-- A connection that takes longer than this has TLS, whose handshakes take much CPU.
local HANDSHAKE_MS = 2
local WARM_UP = "Open the connections in a warm-up, run for longer, or split the load with --workers."
local FAULT_HINTS = {
  queue = FASTER_SCRIPT,
  descriptors = "Raise the hard limit (ulimit -n), or split the load with --workers.",
  late_start = "Start the shards earlier or give a later --start-at, and keep the machines' clocks in step.",
  script = "Fix the scenario and run it again.",
  worker = "Look at that shard's own output for the cause, and run again.",
}

---@class Finding
---@field cause string
---@field message string
---@field cure string

local shape = json.shape({ "valid", "reasons", "findings" })

---@param count integer harmed samples
---@param worst_ms number
---@param figure Distribution? what they are samples of
---@return boolean
local function could_move(count, worst_ms, figure)
  return count >= FEW_SAMPLES or not figure or worst_ms > MATERIAL_SHARE * figure.p50
end

---Lag is the script's doing if the script was busy or if the wire thread never paused for as long.
---@param summary table
---@return string
local function hint_for_lag(summary)
  local client = summary.client
  if client.held_ms then return FASTER_SCRIPT end
  local wire_cpu_s = client.wire_cpu_s or 0
  local all_scripts_cpu_s = (client.cpu_s or 0) - wire_cpu_s
  local script_cpu_s = all_scripts_cpu_s / math.max(1, client.shards)
  local script_busy = script_cpu_s > 0.7 * (summary.start_s + summary.duration_s)
  local wire_paused = (client.loop_gap_max_ms or 0) > math.min(LATE_MS, client.lag_ms.max / 2)
  local wire_busy = wire_cpu_s > script_cpu_s and wire_cpu_s > 0.5 * summary.duration_s
  local connects = summary.metrics.connect_ms
  local shaking_hands = connects and connects.count >= FEW_SAMPLES and connects.p50 > HANDSHAKE_MS
  -- No warm-up can open a WebSocket for a later session.
  if shaking_hands and not client.message_lag_ms and wire_cpu_s > all_scripts_cpu_s then return WARM_UP end
  return (script_busy or not (wire_paused or wire_busy)) and FASTER_SCRIPT or MORE_CPU
end

---@param summary table
---@param cause string
---@param message string
---@return Finding
local function lag_finding(summary, cause, message)
  local held_ms = summary.client.held_ms
  if held_ms then
    local held = " The script fell behind the replies, so no request was started for %s in all."
    message = message .. held:format(format.figure(held_ms, "ms"))
  end
  return { cause = cause, message = message, cure = hint_for_lag(summary) }
end

---@type (fun(summary: table, faulted: table<string, boolean>): Finding?)[]
local CHECKS = {}

CHECKS[#CHECKS + 1] = function(summary)
  local client = summary.client
  if (client.stalled_share or 0) <= MAX_STALLED_SHARE then return nil end
  local message = ("The client was stopped or starved of CPU for %s%s, %s of the run (longest pause %s)."):format(
    format.figure(client.stalled_ms, "ms"),
    client.shards > 1 and " a shard on average" or "",
    format.share(client.stalled_share),
    format.figure(client.loop_gap_max_ms, "ms")
  )
  return { cause = "stall", message = message, cure = MORE_CPU }
end

CHECKS[#CHECKS + 1] = function(summary, faulted)
  local client, metrics = summary.client, summary.metrics
  if faulted.queue or not client.stamp_error_ms then return nil end
  local worst_ms = client.stamp_error_ms.max
  local frames = client.harmed_frame_share > MAX_HARMED_FRAME_SHARE
    and could_move(client.harmed_frames, worst_ms, metrics.e2el_ms)
  local firsts = client.harmed_first_share > MAX_HARMED_FIRST_SHARE
    and could_move(client.harmed_first_frames, worst_ms, metrics.ttft_ms or metrics.e2el_ms)
  if not frames and not firsts then return nil end
  local message = ("The client read late: the times of %s of %s are uncertain, by up to %s."):format(
    format.share(frames and client.harmed_frame_share or client.harmed_first_share),
    frames and "chunks" or "first tokens",
    format.figure(worst_ms, "ms")
  )
  return { cause = "stamps", message = message, cure = MORE_CPU }
end

CHECKS[#CHECKS + 1] = function(summary)
  local client, metrics = summary.client, summary.metrics
  if (client.late_share or 0) <= MAX_LATE_SHARE then return nil end
  if not could_move(client.late_sends, client.lag_ms.max, metrics.ttft_ms or metrics.e2el_ms) then
    return nil
  end
  local message = ("The client sent %s of requests over %d ms late (lag up to %s)."):format(
    format.share(client.late_share),
    LATE_MS,
    format.figure(client.lag_ms.max, "ms")
  )
  return lag_finding(summary, "lag", message)
end

CHECKS[#CHECKS + 1] = function(summary)
  local client, metrics = summary.client, summary.metrics
  local lag = client.message_lag_ms
  if not lag or client.late_messages <= MAX_LATE_SHARE * lag.count then return nil end
  if not could_move(client.late_messages, lag.max, metrics.response_latency_ms or metrics.ttft_ms) then
    return nil
  end
  local message = ("The client sent %s of WebSocket messages over %d ms late (lag up to %s)."):format(
    format.share(client.late_messages / lag.count),
    LATE_MS,
    format.figure(lag.max, "ms")
  )
  return lag_finding(summary, "lag", message)
end

CHECKS[#CHECKS + 1] = function(summary)
  local client = summary.client
  if (client.empty_slot_share or 0) <= MAX_EMPTY_SLOT_SHARE then return nil end
  if client.empty_slot_ms < MIN_EMPTY_SLOT_MS then return nil end
  local message = ("The client sent late, so concurrency was %s lower than asked."):format(
    format.share(client.empty_slot_share)
  )
  return lag_finding(summary, "empty_slots", message)
end

CHECKS[#CHECKS + 1] = function(summary, faulted)
  for _, cause in ipairs(summary.error_causes) do
    -- Requests that a full queue cut short have that fault to speak for them. Release 1.0 stored no codes.
    local code = cause.code or faulted.queue and "backlog"
    if cause.kind == "client" and code ~= "backlog" then
      return {
        cause = "client_error",
        message = ("%s failed in the client: %s."):format(
          format.plural(summary.requests.errors.client, "request"),
          (cause.message:gsub("%.$", ""))
        ),
        cure = "Raise the limit that ran out (descriptors: ulimit -n; ports: net.ipv4.ip_local_port_range), "
          .. "lower the concurrency, or split the load over more machines.",
      }
    end
  end
  return nil
end

---@param summary table all of it but the verdict
---@param faults Cause[] `fault` events, with their cause as `kind`
---@return { valid: boolean, reasons: string[], findings: Finding[] }
function M.judge(summary, faults)
  local findings, reasons, faulted = json.array({}), json.array({}), {}
  for _, fault in ipairs(faults) do
    faulted[fault.kind or ""] = true
    local message = fault.message:gsub("^%l%l* ", function(word)
      return word:sub(1, 1):upper() .. word:sub(2)
    end)
    message = message:gsub("[.%s]*$", "") .. "."
    findings[#findings + 1] =
      { cause = fault.kind, message = message, cure = FAULT_HINTS[fault.kind] or MORE_CPU }
  end
  for _, check in ipairs(CHECKS) do
    findings[#findings + 1] = check(summary, faulted)
  end
  for i, finding in ipairs(findings) do
    reasons[i] = finding.message .. " " .. finding.cure
  end
  return shape({ valid = #findings == 0, reasons = reasons, findings = findings })
end

return M
