-- --probe-request-rate: one-token requests, one at a time and outside the cap, while another workload runs.
local schema = require("benchlua.util.schema")

local FIELDS = {
  rate = { type = "number", above = 0, required = true },
  beside = { type = "string", default = "default" },
}
-- A long pause is taken in steps, so that it does not hold up the end of the run.
local LONGEST_SLEEP_S = 0.5

---@param given { rate: number, beside: string? } the pause after each reply is 1 / rate
---@return bl.Workload
return function(given)
  local options = schema.check(given, FIELDS, "vllm.side_probes")
  local steps = math.ceil(1 / options.rate / LONGEST_SLEEP_S)
  return {
    load = { requests = 1 },
    session = function(ctx)
      while true do
        ctx:send({ prompt = "Hi", max_tokens = 1 })
        for _ = 1, steps do
          ctx:sleep(1 / options.rate / steps)
          if not ctx:running(options.beside) then return end
        end
      end
    end,
  }
end
