-- The script's side of a WebSocket connection. A session keeps one to each target from turn to turn;
-- any other request has its own.
local errors = require("benchlua.util.errors")

---@alias ChannelKeeper { channels: table<Target, Channel>? } a session's part that outlives its turns

---@class Channel
---@field target Target
---@field view bl.Connection what the backend sees
---@field keeper? ChannelKeeper nil if this turn is its last
---@field busy boolean
---@field url? string
---@field number? integer on the wire, once a turn has been submitted
local Channel = {}
Channel.__index = Channel

---Makes this turn its last.
function Channel:leave_keeper()
  if self.keeper then self.keeper.channels[self.target] = nil end
  self.keeper = nil
end

---@param url string
---@param is_last? boolean
function Channel:begin_turn(url, is_last)
  if self.url and self.url ~= url then
    errors.misuse(
      "a session's WebSocket is open to %s, and cannot carry a turn for %s: use a second target",
      self.url,
      url
    )
  end
  self.url, self.busy = url, true
  if is_last then self:leave_keeper() end
end

---@param time_s number
function Channel:close(time_s)
  self:leave_keeper()
  local number = self.number
  self.number = nil
  if number then self.target.client.loop.wire:follow_up("disconnect", self.target.route, number, time_s) end
end

local M = {}

---A session's open connection, unless a turn is under way on it.
---@param target Target
---@param keeper? ChannelKeeper
---@return Channel
function M.take(target, keeper)
  local kept = keeper and keeper.channels and keeper.channels[target]
  local channel = kept and not kept.busy and kept
    or setmetatable({ target = target, view = { turn = 0 }, busy = false }, Channel)
  if keeper and not kept then
    keeper.channels = keeper.channels or {}
    keeper.channels[target], channel.keeper = channel, keeper
  end
  channel.view.turn = channel.view.turn + 1
  return channel
end

---A turn that is still under way closes its own when it ends.
---@param keeper ChannelKeeper
---@param time_s number
function M.close_all(keeper, time_s)
  for _, channel in pairs(keeper.channels) do
    channel:leave_keeper()
    if not channel.busy then channel:close(time_s) end
  end
end

return M
