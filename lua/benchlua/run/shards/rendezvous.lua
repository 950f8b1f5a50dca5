-- How shards agree with no coordinator: by notes in DIR/rendezvous, which the last one removes.
-- The notes: joined-I, salt, ready-I, start and ended-I. They are found by listing the folder, since
-- NFS may go on denying a new name for a minute, but checks a folder again when it is opened.
local errors = require("benchlua.util.errors")
local folder = require("benchlua.results.folder")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local lists = require("benchlua.util.lists")
local log = require("benchlua.util.log")
local name_shards = require("benchlua.results.parts").name_shards
local paths = require("benchlua.util.paths")
local secrets = require("benchlua.util.secrets")
local system = require("benchlua.native.system")

local DEFAULT_TIMEOUT_S = 300
-- The lead is the time for every shard to see the start before it comes.
local PACE = { one_machine = { poll_s = 0.005, lead_s = 0.2 }, cluster = { poll_s = 0.1, lead_s = 2 } }
-- A running shard writes every second, but an NFS client may hold that back for 35 s.
local SILENCE_S = 45
local TELL_AFTER_S, LINGER_S, CLOCK_TOLERANCE_S = 5, 3, 0.05

---@class ShardEnding
---@field code integer the shard's exit code
---@field message? string why it failed
---@field kind? ErrorKind

---@class Rendezvous
---@field dir string the run's folder
---@field count integer
---@field private path string
---@field private timeout_s number
---@field private pace { poll_s: number, lead_s: number }
local Rendezvous = {}
Rendezvous.__index = Rendezvous

---@private
---@return table<string, boolean>? nil once the folder is gone
function Rendezvous:notes()
  local names = fs.list(self.path)
  return names and lists.set(names)
end

---@private
---@param name string
---@return table
function Rendezvous:read(name)
  local note = json.decode(fs.read(paths.join(self.path, name)) or "")
  return type(note) == "table" and note or {}
end

---@private
---@param notes table<string, boolean>
---@param kind string
---@return integer[] shards that have left no such note
function Rendezvous:lacking(notes, kind)
  local indexes = {}
  for index = 0, self.count - 1 do
    indexes[#indexes + 1] = not notes[kind .. "-" .. index] and index or nil
  end
  return indexes
end

---@private
---@param notes table<string, boolean>
---@return string
function Rendezvous:stragglers(notes)
  local absent, unready = self:lacking(notes, "joined"), self:lacking(notes, "ready")
  if #absent > 0 then return ("%s of %d to come"):format(name_shards(absent), self.count) end
  return ("%s of %d to get ready"):format(name_shards(#unready > 0 and unready or { 0 }), self.count)
end

---Raises if a shard gives up first, on Ctrl-C, or at the time limit.
---@private
---@param is_over fun(notes: table<string, boolean>): any
function Rendezvous:await(is_over)
  local began_s, told = system.now(), false
  while true do
    local notes, waited_s = self:notes() or {}, system.now() - began_s
    system.raise_if_interrupted()
    if is_over(notes) then return end
    for name in pairs(notes) do
      local index = name:match("^ended%-(%d+)$")
      if index then
        local ending = self:read(name)
        local why = tostring(ending.message)
        local code = ending.code == errors.EXIT.usage and ending.code or errors.EXIT.probe
        local failure =
          errors.new(code, ("shard-%s gave up before the start: %s"):format(index, why), ending.kind)
        failure.cause = why
        error(failure, 0)
      end
    end
    if waited_s > self.timeout_s then
      errors.raise(
        errors.EXIT.probe,
        "waited %g s for %s. Check that every shard was started and that they share the folder %s, "
          .. "or raise --shard-timeout",
        self.timeout_s,
        self:stragglers(notes),
        self.dir
      )
    elseif waited_s > TELL_AFTER_S and not told then
      told = true
      log.note("waiting for %s, for up to %g s", self:stragglers(notes), self.timeout_s)
    end
    system.sleep(self.pace.poll_s)
  end
end

---Takes a shard's place. Raises if another process has it, or had it.
---@param index integer
function Rendezvous:join(index)
  local place = paths.join(self.path, "joined-" .. index)
  folder.claim(self.path, "")
  local made, why = fs.mkdir(place)
  if made then return end
  if not fs.stat(place) then errors.raise(errors.EXIT.write, "cannot write %s: %s", place, why) end
  errors.usage(
    "%s already has a shard %d, running now or from an earlier attempt: give each shard its own index, "
      .. "and each run a fresh --out",
    self.dir,
    index
  )
end

---@param proposal string
---@return string salt that of the shard that came first
function Rendezvous:agree_on_salt(proposal)
  if fs.mkdir(paths.join(self.path, "salt-taken")) then
    folder.write_json(self.path, "salt", { salt = proposal })
  end
  self:await(function(notes)
    return notes.salt
  end)
  return tostring(self:read("salt").salt)
end

---A note from the future shows that two clocks differ, and so would the shards' starts.
---@param note table
---@param writer integer
local function check_clock(note, writer)
  local ahead_s = (tonumber(note.written_at) or 0) - system.unix_time()
  if ahead_s > CLOCK_TOLERANCE_S then
    local message = "the clock of shard-%d is at least %.2f s ahead of this one's, so they do not start "
      .. "together: keep the machines' clocks in step"
    log.warn(message, writer, ahead_s)
  end
end

---Shard 0 waits for all, checks that they mean to run the same, and names the time.
---@private
---@param plan table
function Rendezvous:announce_start(plan)
  self:await(function(notes)
    return #self:lacking(notes, "ready") == 0
  end)
  for index = 1, self.count - 1 do
    local note = self:read("ready-" .. index)
    for _, key in ipairs({ "number of shards", "seed", "salt", "scenario, load or parameter" }) do
      if note[key] ~= plan[key] then
        errors.usage("shard-%d has another %s than shard-0: give every shard the same command", index, key)
      end
    end
    check_clock(note, index)
  end
  local now = system.unix_time()
  folder.write_json(self.path, "start", { at = now + self.pace.lead_s, written_at = now })
end

---Waits until every shard is ready to send.
---@param index integer
---@param run table the contents of run.json
---@return number unix_time at which all start
function Rendezvous:agree_on_start(index, run)
  local plan = {
    ["number of shards"] = self.count,
    seed = tostring(run.seed),
    salt = run.salt,
    ["scenario, load or parameter"] = run.plan,
    written_at = system.unix_time(),
  }
  folder.write_json(self.path, "ready-" .. index, plan)
  if index == 0 then self:announce_start(plan) end
  self:await(function(notes)
    return notes.start
  end)
  local note = self:read("start")
  check_clock(note, 0)
  return tonumber(note.at) or errors.usage("%s/start is damaged: give the run a fresh --out", self.path)
end

---If this fails, as on a full disk, the others take the shard for dead once it falls silent.
---@param index integer
---@param code integer
---@param message? string
---@param kind? ErrorKind
function Rendezvous:leave(index, code, message, kind)
  local ending = { code = code, message = message and secrets.redact(message), kind = kind }
  fs.write(paths.join(self.path, "ended-" .. index), json.encode(ending))
end

---@return table<integer, ShardEnding> by shard, of those that have left
function Rendezvous:endings()
  local endings = {}
  for name in pairs(self:notes() or {}) do
    local index = tonumber(name:match("^ended%-(%d+)$"))
    if index then endings[index] = self:read(name) end
  end
  return endings
end

---@return boolean closed by this process, and by no other
function Rendezvous:close()
  local closed = ("%s.%x"):format(self.path, system.random_key())
  if not os.rename(self.path, closed) then return false end
  for _, name in ipairs(fs.list(closed) or {}) do
    os.remove(paths.join(closed, name))
  end
  os.remove(closed)
  return true
end

---After a failure before any load: the last to go clears up, so that the folder can be used again.
function Rendezvous:abandon()
  local deadline_s, notes = system.now() + math.min(LINGER_S, self.timeout_s), self:notes()
  -- A shard that is a moment behind should still learn why the run is off.
  while notes and #self:lacking(notes, "joined") > 0 and system.now() < deadline_s do
    if system.interrupted() then break end
    system.sleep(self.pace.poll_s)
    notes = self:notes()
  end
  if notes and #self:lacking(notes, "ended") == #self:lacking(notes, "joined") then
    if not folder.holds_results(self.dir) then self:close() end
  end
end

---@private
---@param indexes integer[]
---@return number bytes of events that these shards have written
function Rendezvous:written_by(indexes)
  local bytes = 0
  for _, index in ipairs(indexes) do
    -- Opened, since NFS would answer a stat from its cache.
    local file = io.open(paths.join(self.dir, "shard-" .. index, "events.jsonl"), "rb")
    if file then
      bytes = bytes + file:seek("end")
      file:close()
    end
  end
  return bytes
end

---For a shard that has left: whose turn it is to merge. Shards that neither leave nor write are dead.
---@return "mine"|"another's"|"nobody's" turn nobody's if some shards never came to this folder
function Rendezvous:turn_to_merge()
  local deadline_s, seen = system.now() + math.min(SILENCE_S, self.timeout_s), {}
  while true do
    local notes = self:notes()
    if not notes then return "another's" end
    if #self:lacking(notes, "joined") > 0 then return "nobody's" end
    local running = self:lacking(notes, "ended")
    if #running == 0 then return self:close() and "mine" or "another's" end
    local bytes = self:written_by(running)
    if system.interrupted() or (seen[#running] or bytes) < bytes then return "another's" end
    seen[#running] = bytes
    -- The notes stay, so that a shard that was only stalled merges again when it ends.
    if system.now() > deadline_s then
      return fs.mkdir(paths.join(self.path, "merged-without-" .. #running)) and "mine" or "another's"
    end
    system.sleep(self.pace.poll_s)
  end
end

local M = {}

---@param dir string the run's folder
---@param count integer of all shards
---@param options { shard_timeout: number?, one_machine: boolean? }
---@return Rendezvous
function M.new(dir, count, options)
  return setmetatable({
    dir = dir,
    count = count,
    path = paths.join(dir, "rendezvous"),
    timeout_s = options.shard_timeout or options.one_machine and math.huge or DEFAULT_TIMEOUT_S,
    pace = options.one_machine and PACE.one_machine or PACE.cluster,
  }, Rendezvous)
end

return M
