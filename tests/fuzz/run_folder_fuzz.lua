-- Input: run.json, requests.jsonl and events.jsonl with NUL bytes between them; six files are two shards.
-- Property: a folder is refused in words meant for the user, or everything can be made of it.
local collectors = require("benchlua.report.collector")
local console = require("benchlua.report.console")
local errors = require("benchlua.util.errors")
local fs = require("benchlua.native.fs")
local json = require("benchlua.util.json")
local page = require("benchlua.report.page.run")
local read = require("benchlua.results.read")

local NAMES = { "run.json", "requests.jsonl", "events.jsonl" }

local function rebuild(dir)
  local collector = collectors.new()
  local summary, run = read.summarize(dir, nil, collector)
  local requests = summary.requests
  assert(requests.sent == requests.ok + requests.failed + requests.cancelled)
  assert(json.decode(json.encode(summary)))
  console.summary(summary, run)
  page(summary, run, collector)
end

return function(input, scratch)
  local root = scratch or assert(os.getenv("TMPDIR"), "scripts/fuzz sets TMPDIR")
  local files = {}
  for content in (input .. "\0"):gmatch("(%Z*)%z") do
    files[#files + 1] = content
  end
  local sharded = #files > #NAMES
  for i, dir in ipairs(sharded and { "two/shard-0", "two/shard-1" } or { "one" }) do
    assert(fs.mkdirs(root .. "/" .. dir))
    for j, name in ipairs(NAMES) do
      local file = assert(io.open(("%s/%s/%s"):format(root, dir, name), "wb"))
      file:write(files[(i - 1) * #NAMES + j] or "")
      file:close()
    end
  end
  local ok, failure = xpcall(rebuild, function(raised)
    return errors.is(raised) and raised or debug.traceback(raised)
  end, root .. (sharded and "/two" or "/one"))
  assert(ok or errors.is(failure), failure)
  return ok
end
