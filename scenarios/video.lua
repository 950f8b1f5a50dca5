-- Video jobs: submit one, then poll until it is done. session_time is a job's whole time, late by at most one
-- poll, and custom.video_rtf is that time over the clip's length. The requests are only the submissions.
-- The probe before the load submits a job too.
--   benchlua run scenarios/video.lua --mock --requests 4
local bl = require("benchlua")

local seconds = bl.param("seconds", 4, "the length of each clip")
local poll_s = bl.param("poll", 0.25, "seconds between polls")
local give_up_s = bl.param("give_up", 600, "seconds after which a job has failed")

local videos = bl.backend({
  name = "videos",
  framing = "body",
  port = 8000,
  key_env = "OPENAI_API_KEY",
  generates = false,
  quantities = { jobs = {} },
  request = function(request)
    local form = { model = request.model, prompt = request.prompt, seconds = tostring(seconds) }
    return { path = "/v1/videos", form = form }
  end,
  decode = function(job, out)
    if not job.id then return out:fail(job) end
    out.state.id = job.id
    out:usage({ jobs = 1 })
  end,
})

local function make_video(ctx)
  local submitted = ctx:send(ctx.item)
  if not submitted.ok then return end
  repeat
    ctx:sleep(poll_s)
    local response = ctx:http({ path = "/v1/videos/" .. submitted.state.id }) -- enters no figure
    local status = response.status == 200 and type(response.json) == "table" and response.json.status
    if status == "completed" then return ctx:record("video_rtf", (ctx:now() - ctx.time) / seconds) end
    if status ~= "queued" and status ~= "in_progress" then
      return ctx:fail(status and "the job ended as " .. status or "a poll got HTTP " .. response.status)
    end
  until ctx:now() - ctx.time > give_up_s
  ctx:fail("the job took too long")
end

return bl.scenario({
  target = { backend = videos },
  dataset = function(ctx)
    return { prompt = ctx:text(30) }
  end,
  session = make_video,
  load = { concurrency = 2, requests = 10 },
  thresholds = { "sessions.failed <= 0" },
})
