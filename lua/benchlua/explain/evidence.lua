-- Puts what each cause did, and how we know, into words.
local admission = require("benchlua.explain.admission")
local format = require("benchlua.metrics.format")

local M = {}

local POOR_ACCEPTANCE = 0.5

---@param value number
---@return string
function M.time(value)
  if value >= 1000 then return format.number(value / 1000) .. " s" end
  return (value >= 9.995 and ("%.0f"):format(value) or format.number(value)) .. " ms"
end

local time = M.time

---@param scraped table<string, Distribution>
---@return string sentence empty unless the server decodes speculatively
function M.speculation(scraped)
  local accepted = scraped.draft_acceptance_rate
  return accepted and (" It accepted %s of its speculative draft tokens."):format(format.share(accepted.mean))
    or ""
end

---@class explain.Case
---@field account explain.Account
---@field engine explain.Engine
---@field context explain.Context
---@field facts table<string, number>
---@field scraped table<string, Distribution>
---@field who string such as "12 of 40 chat requests"
---@field mean string what it cost each of them
---@field worst string

---@param case explain.Case
---@return string
local function queue_witness(case)
  local facts, queue = case.facts, case.scraped.queue_length
  if (facts.told_queued_ms or 0) > 0 then
    local share = math.min(1, facts.told_queued_ms / facts.queued_ms)
    return (" The server's own timings put %.0f%% of that time in its queue."):format(100 * share)
  end
  return queue
      and queue.max > 0
      and (" The server's metrics show up to %s waiting."):format(format.count(queue.max))
    or ""
end

---@param case explain.Case
---@return string
local function stall_counts(case)
  local stalls, by_prefill, longest = 0, 0, 0
  for _, step in ipairs(case.context.slow_steps[case.engine]) do
    if step.stall then
      stalls, longest = stalls + 1, math.max(longest, step.to - step.from)
      by_prefill = by_prefill + (step.prefill_ms > step.other_ms and 1 or 0)
    end
  end
  return ("%s stalled, for up to %s at a time. The engine paused %s%s another request's prefill."):format(
    case.who,
    time(longest),
    stalls == 1 and "once" or format.plural(stalls, "time"),
    by_prefill < stalls and (", %d of them for"):format(by_prefill)
      or stalls == 1 and ", for"
      or ", always for"
  )
end

---Each returns the evidence, and what sets the case apart if that changes the advice.
---@type table<string, fun(case: explain.Case): string, string?>
M.BY_CAUSE = {}
local CAUSES = M.BY_CAUSE

function CAUSES.queue(case)
  local words = ("%s waited to be admitted, for %s on average and up to %s."):format(
    case.who,
    case.mean,
    case.worst
  )
  local kv, most = case.scraped.kv_cache_usage, case.engine.running.peak
  local found = admission.judge(case.engine, kv and kv.max)
  if (case.facts.queued_ms or 0) < case.account.ms / 2 or found.limit == "prefill" then
    return words .. " Prompts came faster than the server could compute them.", "prefill"
  elseif found.limit == "kv_cache" and kv then
    words = ("%s The KV cache was up to %s full, with no room for the next prompt."):format(
      words,
      format.share(kv.max)
    )
  elseif found.limit == "kv_cache" then
    local held = "%s Meanwhile the server ran %d to %d at once, but never held more than about %s tokens."
    words = held:format(words, found.fewest, most, format.count(tonumber(("%.2g"):format(found.tokens))))
  elseif most > 0 then
    words = ("%s The server ran at most %d at once."):format(words, most)
  end
  return words .. queue_witness(case), found.limit
end

function CAUSES.prefill(case)
  local costs = case.engine.costs
  local words = ("%s spent %s on average, and up to %s, on their own prompts"):format(
    case.who,
    case.mean,
    case.worst
  )
  if not costs.own_token then return words .. ", which were long." end
  return ("%s, at %s for 1,000 tokens."):format(words, time(1000 * costs.own_token))
end

function CAUSES.interference(case)
  local account = case.account
  if account.figure == "ttft" then
    return ("%s waited behind other requests' prefill, for %s on average and up to %s."):format(
      case.who,
      case.mean,
      case.worst
    ),
      "ttft"
  elseif account.figure == "tpot" then
    return ("%s lost %s each to steps that also computed other requests' prompts."):format(
      case.who,
      case.mean
    ),
      "tpot"
  end
  local queue = case.scraped.queue_length
  local queued = case.facts.queued_ms or queue and queue.max > 0
  return stall_counts(case) .. (queued and "" or " Nothing queued.")
end

function CAUSES.preemption(case)
  local seen, counted, kv = case.engine.preemptions, case.context.preemptions, case.scraped.kv_cache_usage
  local words = seen > 0 and ("Streams were paused %s while others ran"):format(format.plural(seen, "time"))
    or "The server set requests aside"
  words = words
    .. (counted and (", and the server counted %s."):format(format.plural(counted, "preemption")) or ".")
  words = words .. (kv and (" Its KV cache was up to %s full."):format(format.share(kv.max)) or "")
  local verb = case.account.figure == "ttft" and "waited for room" or "stood still"
  return ("%s %s %s, for up to %s."):format(words, case.who, verb, case.worst)
end

function CAUSES.batch(case)
  local costs, most, accepted =
    case.engine.costs, case.engine.running.peak, case.scraped.draft_acceptance_rate
  return ("A step takes %s with one stream, and %s with %d: each stream adds %s.%s"):format(
    time(costs.step + costs.stream),
    time(costs.step + costs.stream * most),
    most,
    time(costs.stream),
    M.speculation(case.scraped)
  ),
    accepted and accepted.mean < POOR_ACCEPTANCE and "drafts" or nil
end

function CAUSES.cache_miss(case)
  return M.lost_hits(assert(case.context.cache_rates)) .. (" Computing them again cost %s %s each."):format(
    case.who,
    case.mean
  ),
    case.context.cache_rates.hit > 0 and "on" or nil
end

---@param rates { possible: number, hit: number }
---@return string
function M.lost_hits(rates)
  return ("%s of the prompt tokens had been sent before, but the server took %s from its cache."):format(
    format.share(rates.possible),
    rates.hit > 0 and "only " .. format.share(rates.hit) or "none"
  )
end

function CAUSES.replica(case)
  local contrast = case.context.contrasts[case.engine]
  local function usual(of)
    local pace = of.pace > 0 and (" and %s between tokens"):format(time(of.pace)) or ""
    return ("%s took %s to the first output%s"):format(
      format.plural(of.count, "request"),
      time(of.ttft),
      pace
    )
  end
  if contrast.fast_replica then
    return ("On %s, %s. On %s, %s."):format(
      case.engine.replica,
      usual(contrast.slow),
      contrast.fast_replica,
      usual(contrast.fast)
    )
  end
  return ("Streams that ran side by side had different paces, as from unequal replicas behind one address: %s, while %s."):format(
    usual(contrast.slow),
    usual(contrast.fast)
  )
end

function CAUSES.network(case)
  if case.account.figure == "itl" then
    return ("%s paused for up to %s while others ran, and then caught up at once, as after a lost packet."):format(
      case.who,
      case.worst
    )
  end
  return ("%s spent %s each on the way to the server and back."):format(case.who, case.mean)
end

function CAUSES.buffering(case)
  return ("%s got their tokens in blocks, not one by one, which held the first token back by about %s."):format(
    case.who,
    case.mean
  )
end

function CAUSES.client(case)
  if case.account.figure == "ttft_due" and not case.context.held_back then
    return ("%s waited in the client, for up to %s, because the load's concurrency was used up."):format(
      case.who,
      case.worst
    ),
      "ttft_due"
  end
  return ("The client sent or read %s late, by up to %s."):format(case.who, case.worst)
end

function CAUSES.unknown(case)
  local verb = case.account.figure == "ttft" and "waited" or "stalled"
  return ("%s %s for up to %s, and nothing in this run's own load explains it."):format(
    case.who,
    verb,
    case.worst
  ),
    case.engine.requests[1].server_ms and "told"
end

return M
