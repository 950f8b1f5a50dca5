-- Finds the optional fields of a body that a server refuses, by trying without them. Servers word their
-- refusals in too many ways, and some gateways say nothing, so their message is not read.
local log = require("benchlua.util.log")
local tables = require("benchlua.util.tables")
local text = require("benchlua.util.text")

local REFUSALS = { [400] = true, [422] = true }
-- With what follows from leaving each out.
local OPTIONAL = {
  ignore_eos = "replies may be shorter than asked",
  min_tokens = "replies may be shorter than asked",
  stream_options = "token counts may be our own",
  top_k = "it samples with its default",
  seed = "its replies cannot be repeated",
}
local OTHER_NAME = { max_tokens = "max_completion_tokens", max_completion_tokens = "max_tokens" }

---Sets `target.refused` to the fewest changes with which the server accepts the probe, and warns of each.
---@param target Target
---@param status? integer of the probe's reply
---@param body? table that the server got
---@param try fun(): boolean, integer? sends the probe again; gives whether it succeeded, and its status
return function(target, status, body, try)
  if not (REFUSALS[status] and body) then return end
  local without, renamed = {}, {}
  for field in pairs(body) do
    if OPTIONAL[field] then without[field] = false end
    renamed[field] = OTHER_NAME[field]
  end
  for _, changes in ipairs({ without, next(renamed) and tables.merge(without, renamed) }) do
    target.refused = changes
    if next(changes) and try() then break end
    target.refused = nil
  end
  local changes = target.refused or {}
  for _, field in ipairs(text.sorted_keys(changes)) do
    local change = changes[field]
    changes[field] = nil
    if REFUSALS[select(2, try()) or 0] then
      changes[field] = change
      local instead = change and ("it is sent as `%s`"):format(change)
        or "it is left out, and " .. OPTIONAL[field]
      log.warn("%s refuses `%s`, so %s", target.url, field, instead)
    end
  end
end
