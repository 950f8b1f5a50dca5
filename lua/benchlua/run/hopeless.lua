-- Tells when a run has so clearly overloaded its server that the rest of it would only cost time.
local M = {}

local LATE_IN_A_ROW = 16
-- Without an slo, a request is late if it waited this long for its first token, beyond the quickest one's time,
-- and several times as long as any reply has taken since its first token.
local LEAST_WAIT_MS, REPLIES_WAITED = 1000, 3

---@class HopelessWatch: report.Observer
---@field reason? string why the load should end
---@field private late integer in a row
---@field private ended integer
---@field private quickest_ms number
---@field private longest_ms number
local Watch = {}
Watch.__index = Watch

---@param seen Observation
function Watch:request(seen)
  self.ended = self.ended + 1
  if not (seen.measured and seen.outcome == "ok") then return end
  local first_ms = seen.ttft_due_ms or seen.e2el_due_ms or 0
  self.quickest_ms = math.min(self.quickest_ms, first_ms)
  self.longest_ms = math.max(self.longest_ms, self.quickest_ms + (seen.e2el_due_ms or 0) - first_ms)
  local waited = first_ms - self.quickest_ms > math.max(LEAST_WAIT_MS, REPLIES_WAITED * self.longest_ms)
  self.late = (seen.good == false or seen.good == nil and waited) and self.late + 1 or 0
end

---@param progress { in_flight: integer, backlog: integer }
function Watch:tick(progress)
  local open = progress.in_flight + progress.backlog
  if self.late < LATE_IN_A_ROW or open <= self.ended then return end
  local message =
    "The run was stopped early: the last %d replies were all late, and %d more requests were waiting."
  self.reason = message:format(self.late, open)
end

---@return HopelessWatch
function M.watch()
  return setmetatable({ late = 0, ended = 0, quickest_ms = math.huge, longest_ms = 0 }, Watch)
end

return M
