-- Adds up the time that each cause cost, and decides which causes are worth naming.
local text = require("benchlua.util.text")

local M = {}

-- A cause is named if it cost this share of a workload's requests a noticeable time, or was this share of
-- their streams' time. One that we cannot tell must do more, or every busy machine would get a mention.
local NOTICED_SHARE, RARE_SHARE, MIN_NOTICED = 0.1, 0.02, 2
local STREAM_SHARE, UNKNOWN_SHARE, SLO_SHARE = 1 / 3, 0.1, 0.2
local STALLED_SHARE, LEAST_SHARE = 0.025, 0.05
local RARE = { queue = true, preemption = true, unknown = true }

---@alias explain.Figure "ttft"|"ttft_due"|"itl"|"tpot"

---@class explain.Account what one cause cost one workload in one figure
---@field cause string
---@field figure explain.Figure
---@field workload string
---@field engine explain.Engine where it cost a request most
---@field ms number
---@field noticed integer requests that it cost a noticeable time
---@field noticed_ms number
---@field worst_ms number
---@field requests integer of the workload

---@class explain.Ledger
---@field accounts explain.Account[]
---@field facts table<string, number> counts that the evidence quotes
---@field private by_key table<string, table<string, table<string, explain.Account>>>
---@field private totals table<string, table<"wait"|"stream", { requests: integer, ms: number }>>
local Ledger = {}
Ledger.__index = Ledger

local PHASES = { ttft = "wait", ttft_due = "wait", itl = "stream", tpot = "stream" }

---@return explain.Ledger
function M.new()
  return setmetatable({ accounts = {}, facts = {}, by_key = {}, totals = {} }, Ledger)
end

---Notes all the time of one phase of a request, slow or not.
---@param request explain.Request
---@param phase "wait"|"stream"
---@param ms number
function Ledger:spend(request, phase, ms)
  local totals = self.totals[request.workload]
    or { wait = { requests = 0, ms = 0 }, stream = { requests = 0, ms = 0 } }
  self.totals[request.workload] = totals
  totals[phase].requests, totals[phase].ms = totals[phase].requests + 1, totals[phase].ms + ms
end

---@param name string
---@param amount number
function Ledger:note(name, amount)
  self.facts[name] = (self.facts[name] or 0) + amount
end

---@param parent table
---@param key string
---@return table
local function child(parent, key)
  parent[key] = parent[key] or {}
  return parent[key]
end

---@param cause string
---@param figure explain.Figure
---@param engine explain.Engine
---@param request explain.Request
---@param ms number
---@param noticed boolean
function Ledger:charge(cause, figure, engine, request, ms, noticed)
  if ms <= 0 then return end
  local account = child(child(child(self.by_key, cause), figure), request.workload)
  if not account.cause then
    account.cause, account.figure, account.workload = cause, figure, request.workload
    account.ms, account.noticed, account.noticed_ms, account.worst_ms = 0, 0, 0, 0
    self.accounts[#self.accounts + 1] = account
  end
  account.ms = account.ms + ms
  if noticed then
    account.noticed, account.noticed_ms = account.noticed + 1, account.noticed_ms + ms
  end
  if ms > account.worst_ms then
    account.worst_ms, account.engine = ms, engine
  end
end

---@private
---@param account explain.Account
---@param missed table<string, true> the phases in which its workload missed the SLO
---@return boolean felt its requests waited noticeably long for it, or missed their SLO
---@return boolean? widespread it is a large share of their streams' time, however short that is
function Ledger:stands_out(account, missed)
  local phase, totals = PHASES[account.figure], self.totals[account.workload]
  local total, share = totals[phase], RARE[account.cause] and RARE_SHARE or NOTICED_SHARE
  local noticed = account.noticed >= math.min(total.requests, math.max(MIN_NOTICED, share * total.requests))
  account.requests = total.requests
  -- In a closed loop, the prompts of each wave stall the one stream that was a step ahead.
  if account.cause == "interference" and phase == "stream" then
    noticed = noticed and account.noticed_ms >= STALLED_SHARE * total.ms
  end
  -- Many small delays show in a stream's mean pace, and not in its longest gaps.
  if account.figure == "itl" and not noticed then account.figure = "tpot" end
  if account.cause == "unknown" then
    return noticed and account.ms >= UNKNOWN_SHARE * (totals.wait.ms + totals.stream.ms)
  end
  local felt = noticed or missed[phase] ~= nil and account.ms >= SLO_SHARE * total.ms
  return felt, phase == "stream" and account.ms >= STREAM_SHARE * total.ms
end

---@class explain.Finding
---@field cause string
---@field share number of all the slow time
---@field account explain.Account the largest that stands out

---@param missed table<string, table<string, true>> for each workload, the phases in which it missed its SLO
---@return explain.Finding[] the largest first
function Ledger:findings(missed)
  local total_ms, ms, largest, is_felt, widespread_ms = 0, {}, {}, {}, {}
  for _, account in ipairs(self.accounts) do
    local cause = account.cause
    total_ms, ms[cause] = total_ms + account.ms, (ms[cause] or 0) + account.ms
    local felt, widespread = self:stands_out(account, missed[account.workload] or {})
    is_felt[cause] = is_felt[cause] or felt
    widespread_ms[cause] = (widespread_ms[cause] or 0) + (widespread and account.ms or 0)
    if (felt or widespread) and account.ms > (largest[cause] and largest[cause].ms or 0) then
      largest[cause] = account
    end
  end
  local findings = {}
  for _, cause in ipairs(text.sorted_keys(largest)) do
    -- A third of a few two-token replies must not bring up a cause that stands out nowhere else.
    if is_felt[cause] or widespread_ms[cause] >= LEAST_SHARE * total_ms then
      findings[#findings + 1] = { cause = cause, share = ms[cause] / total_ms, account = largest[cause] }
    end
  end
  table.sort(findings, function(a, b)
    return a.share > b.share or a.share == b.share and a.cause < b.cause
  end)
  while findings[1] and findings[#findings].share < math.max(LEAST_SHARE, findings[1].share / 8) do
    table.remove(findings)
  end
  return findings
end

return M
