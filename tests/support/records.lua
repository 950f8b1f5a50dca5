-- Made-up records and simulated servers, for checking arithmetic without a clock.
local observation = require("benchlua.record.observation")
local reducer = require("benchlua.metrics.reducer")
local rng = require("benchlua.api.rng")

local M = {}

local function thousandths(ms)
  return math.floor(ms * 1000 + 0.5) / 1000
end

---A successful request: `frames` content frames, `gap_ms` apart. Other fields pass through.
function M.reply(fields)
  local record = { phase = "measure", ok = true, status = 200, due_s = 0, ttft_ms = 100, input_tokens = 10 }
  record.pacing, record.token_source, record.itl_ms = "schedule", "server", {}
  for key, value in pairs(fields or {}) do
    record[key] = value
  end
  local frames, gap_ms = record.frames or 1, thousandths(record.gap_ms or 10)
  for i = 1, frames - 1 do
    record.itl_ms[i] = gap_ms
  end
  record.frames, record.gap_ms, record.ttft_ms = nil, nil, thousandths(record.ttft_ms)
  record.ttfa_ms = record.ttfa_ms or record.ttft_ms
  record.sent_s, record.output_tokens = record.sent_s or record.due_s, record.output_tokens or frames
  record.e2el_ms = thousandths(record.ttft_ms + (frames - 1) * gap_ms)
  record.end_s = record.sent_s + record.e2el_ms / 1000
  return record
end

function M.failure(kind, fields)
  local record = M.reply(fields)
  record.ok, record.error = false, { kind = kind, message = record.message or kind }
  return record
end

---`count` replies, with the fields that `make(i)` gives.
function M.many(count, make)
  local list = {}
  for i = 1, count do
    list[i] = M.reply(make(i))
  end
  return list
end

function M.run(scenario, fields)
  local run = fields or {}
  run.format, run.name, run.scenario = 1, "test", scenario or {}
  run.scenario.workloads = run.scenario.workloads or { default = { slo = run.scenario.slo } }
  return run
end

---The summary of a complete run.
function M.summarize(list, scenario, events, run_fields)
  local run = M.run(scenario, run_fields)
  local counter, seen = reducer.new(run), observation.new(run)
  for _, record in ipairs(list) do
    if record.phase ~= "probe" then counter:request(seen:read(record)) end
  end
  for _, event in ipairs(events or {}) do
    counter:event(event)
  end
  counter:event({ type = "end", at_s = 0, complete = true })
  local summary = counter:summary()
  counter:close()
  return summary
end

function M.by_end(list)
  table.sort(list, function(a, b)
    return a.end_s < b.end_s
  end)
  return list
end

---Arrival times for `rate`, a number or a function of time: Poisson, or evenly spaced.
function M.arrivals(options)
  local random, times, time_s = rng.new(rng.key(options.seed or 0, "arrivals")), {}, 0
  while #times < (options.requests or math.huge) and time_s < (options.duration_s or math.huge) do
    times[#times + 1] = time_s
    local rate = type(options.rate) == "function" and options.rate(time_s) or options.rate
    time_s = time_s + (options.even and 1 or random:exponential(1)) / rate
  end
  return times
end

---A first-come queue in front of `slots` servers. The seed fixes arrivals and reply lengths, as in a
---real run; `noise` is the server's own, and differs in every run.
---Options: those of `arrivals`, slots, service_s, lengths ("fixed" or "exponential"), noise = { rng, run, request }.
function M.queue(options)
  local random, noise = rng.new(rng.key(options.seed or 0, "lengths")), options.noise
  local speed = noise and math.exp(noise.rng:normal(0, noise.run)) or 1
  local free_s, list = {}, {}
  for slot = 1, options.slots or 1 do
    free_s[slot] = 0
  end
  for i, due_s in ipairs(M.arrivals(options)) do
    local work = options.lengths == "exponential" and random:exponential(1) or 1
    local service_s = options.service_s
      * work
      * speed
      * (noise and math.exp(noise.rng:normal(0, noise.request)) or 1)
    local slot = 1
    for other = 2, #free_s do
      if free_s[other] < free_s[slot] then slot = other end
    end
    local start_s = math.max(due_s, free_s[slot])
    free_s[slot] = start_s + service_s
    local frames = 2 + math.floor(work * 8)
    local frame_ms = service_s * 1000 / frames
    list[i] = M.reply({
      due_s = due_s,
      ttft_ms = (start_s - due_s) * 1000 + frame_ms,
      frames = frames,
      gap_ms = frame_ms,
      tags = options.stage and { stage = options.stage(due_s) },
    })
  end
  return M.by_end(list)
end

---A server with no queue, whose every reply slows as more are open: one takes
---`service_s + crowding_s * open`. Its capacity is 1 / crowding_s a second.
function M.batcher(options)
  local times, list, open, oldest = M.arrivals(options), {}, {}, 1
  local now_s, progress, arrived = 0, 0, 0
  while oldest <= #times do
    local pace_s = options.service_s + options.crowding_s * (arrived - oldest + 1)
    local done_s = open[oldest] and now_s + (open[oldest] + 1 - progress) * pace_s or math.huge
    local next_s = math.min(done_s, times[arrived + 1] or math.huge)
    progress, now_s = progress + (next_s - now_s) / pace_s, next_s
    if next_s == done_s then
      local due_s = times[oldest]
      local tags = options.stage and { stage = options.stage(due_s) }
      list[oldest] =
        M.reply({ due_s = due_s, ttft_ms = 1, frames = 5, gap_ms = (now_s - due_s) * 250, tags = tags })
      oldest = oldest + 1
    else
      arrived = arrived + 1
      open[arrived] = progress
    end
  end
  return list
end

return M
