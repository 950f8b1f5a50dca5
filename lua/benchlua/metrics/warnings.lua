-- Signs that a valid run measured something other than what the user meant.
local format = require("benchlua.metrics.format")
local models = require("benchlua.metrics.models")
local numbers = require("benchlua.metrics.numbers")
local text = require("benchlua.util.text")

local M = {}

local MAX_INPUT_DRIFT = 0.01
-- A prompt made for one tokenizer is not this much shorter by another.
local MIN_UNCUT_SHARE = 0.6
local MAX_UPLOAD_SHARE, MAX_UNNOTICED_UPLOAD_MS = 0.1, 10
local MAX_CACHED_SHARE = 0.2
local MIN_NATURAL_LENGTH_SHARE = 0.9

local WHY_LACKING = {
  ttft = "they showed no content",
  ttfa = "they ended before any answer, so a reasoning model may need a higher max_tokens",
  e2el = "they showed no content",
  tpot = "they were not streamed, which shows no pace",
  itl = "they were not streamed, which shows no pace",
  response_latency = "their backend marks no end of speech",
  transcript_lag = "their backend marks no end of speech, or they had no text",
  rtf = "they had no sound of a known length",
  underrun = "they had no sound of a known length",
}

---@class ReplyLengths
---@field replies integer
---@field short integer
---@field asked integer tokens
---@field got integer tokens

---@class WarningWatch
---@field lengths table<boolean, ReplyLengths> by whether the length was forced with ignore_eos
---@field lacking table<string, integer> replies that missed their slo for want of a figure
---@field untimed table<string, integer> replies by why their sound could not be timed
---@field models ModelWatch
---@field [string] number
local Watch = {}
Watch.__index = Watch

---@return WarningWatch
function M.new()
  local watch = { lengths = {}, too_long = 0, empty = 0, cancelled_silent = 0, overcached = 0 }
  for _, forced in ipairs({ true, false }) do
    watch.lengths[forced] = { replies = 0, short = 0, asked = 0, got = 0 }
  end
  watch.asked_input, watch.got_input, watch.input_error = 0, 0, 0
  watch.opening_input, watch.opening_cached = 0, 0
  watch.lacking, watch.untimed = {}, {}
  watch.models, watch.hung, watch.cut, watch.cut_to, watch.cut_from = models.new(), 0, 0, 0, 0
  return setmetatable(watch, Watch)
end

---@param record Record
function Watch:add_length(record)
  local asked, got = record.asked_output_tokens, record.output_tokens
  local counted_by_server = record.token_source == "server"
  -- Our own count of a reply that ran to its limit may be a little off; the reply is not short.
  if record.finish_reason == "length" and not counted_by_server then got = asked end
  if record.finish_reason == "tool_calls" then return end -- a call is as long as it needs to be
  if got > asked and counted_by_server then self.too_long = self.too_long + 1 end
  local lengths = self.lengths[record.forced_length == true]
  lengths.replies, lengths.asked, lengths.got = lengths.replies + 1, lengths.asked + asked, lengths.got + got
  if got < asked then lengths.short = lengths.short + 1 end
end

---@param seen Observation a measured request
function Watch:add(seen)
  local record = seen.record
  if not record.ok then
    if record.cancelled and not record.ttft_ms then self.cancelled_silent = self.cancelled_silent + 1 end
    return
  end
  self.models:add(record)
  if seen.lacking then self.lacking[seen.lacking] = (self.lacking[seen.lacking] or 0) + 1 end
  local untimed = record.untimed_sound
  if untimed then self.untimed[untimed] = (self.untimed[untimed] or 0) + 1 end
  if record.hung then self.hung = self.hung + 1 end
  if not record.e2el_ms then self.empty = self.empty + 1 end
  if record.asked_output_tokens and record.output_tokens and not record.interrupt_latency_ms then
    self:add_length(record)
  end
  local input, asked, cached = record.input_tokens, record.asked_input_tokens, record.cached_tokens or 0
  if cached > (input or cached) then self.overcached = self.overcached + 1 end
  local whole = record.least_input_tokens or input and asked and input < MIN_UNCUT_SHARE * asked and asked
  if whole and input and cached <= input then
    self.cut, self.cut_to, self.cut_from = self.cut + 1, self.cut_to + input, self.cut_from + whole
  end
  if input and asked then
    self.asked_input, self.got_input = self.asked_input + asked, self.got_input + input
    self.input_error = self.input_error + math.abs(input - asked)
  end
  -- Later turns of a conversation are meant to hit the cache.
  if input and seen.arrival then
    local meant = math.min(math.max(record.shared_tokens or 0, record.reusable_tokens or 0), cached, input)
    self.opening_input = self.opening_input + input - meant
    self.opening_cached = self.opening_cached + cached - meant
  end
end

---@return number? share by which prompts were longer (or shorter) than asked
function Watch:input_drift()
  return numbers.ratio(self.got_input - self.asked_input, self.asked_input)
end

---@param lengths ReplyLengths
---@return string
local function short_replies(lengths)
  return ("%s of %s replies were shorter than asked (mean %s tokens, asked %s)"):format(
    format.count(lengths.short),
    format.count(lengths.replies),
    format.count(lengths.got / lengths.replies),
    format.count(lengths.asked / lengths.replies)
  )
end

---@param warn fun(message: string, ...: any)
function Watch:warn_of_lengths(warn)
  local forced, natural = self.lengths[true], self.lengths[false]
  if forced.short > 0 then
    warn(
      "%s despite ignore_eos: the server may not support it, or its context ran out.",
      short_replies(forced)
    )
  end
  if natural.got < MIN_NATURAL_LENGTH_SHARE * natural.asked then
    warn(
      "%s. Fixed lengths need ignore_eos = true (in `bench`, --ignore-eos), and a server that takes it.",
      short_replies(natural)
    )
  end
  if self.too_long > 0 then
    warn(
      "The server went past max_tokens in %s; it may expect another field.",
      format.plural(self.too_long, "request")
    )
  end
  if self.empty > 0 then
    warn("%s succeeded with no content, and gave no latency.", format.plural(self.empty, "request"))
  end
  if self.cut > 0 then
    warn(
      "The server seems to have cut %s: it counted %s tokens on average, of about %s or more. The figures are "
        .. "those of the shorter prompts. Raise its context length (Ollama: num_ctx), or send shorter ones.",
      format.plural(self.cut, "prompt"),
      format.count(math.floor(self.cut_to / self.cut)),
      format.count(math.floor(self.cut_from / self.cut))
    )
  elseif self.input_error > MAX_INPUT_DRIFT * self.asked_input then
    warn(
      "Input tokens drift from what was asked, by %s a prompt (%s in all). Give the model's own --tokenizer.",
      format.share(numbers.ratio(self.input_error, self.asked_input)),
      format.change(self:input_drift())
    )
  end
end

---@param metrics table<string, Distribution>
---@param warn fun(message: string, ...: any)
local function warn_of_upload(metrics, warn)
  local upload, first = metrics.upload_ms, metrics.ttft_ms or metrics.e2el_ms
  if not (upload and first) then return end
  local stat = upload.mean / first.mean > MAX_UPLOAD_SHARE and "mean" or "p99"
  if upload[stat] <= math.max(MAX_UPLOAD_SHARE * first[stat], MAX_UNNOTICED_UPLOAD_MS) then return end
  warn(
    "The upload of the request took %s of %s's %s (%s): the network is slow for prompts of this size, or the "
      .. "server is slow to read them. That time is not prefill.",
    format.figure(upload[stat], "ms"),
    metrics.ttft_ms and "ttft" or "e2el",
    format.figure(first[stat], "ms"),
    stat
  )
end

---At a rate, the load grows until sessions end as fast as they start.
---@param summary table
---@param warn fun(message: string, ...: any)
local function warn_of_cut_sessions(summary, warn)
  local sessions = summary.sessions
  if not (sessions and summary.complete and summary.load.asked_per_s) then return end
  if sessions.cancelled <= sessions.ok then return end
  warn(
    "%s of %s were cut short by the end of the load, so it never grew to what this rate would sustain. "
      .. "Give a longer --duration, shorten the sessions with --max-think, or use --concurrency.",
    format.count(sessions.cancelled),
    format.plural(sessions.started, "session")
  )
end

---@param summary table
---@param estimated integer requests whose tokens were estimated
---@param warn fun(message: string, ...: any)
function Watch:describe(summary, estimated, warn)
  self:warn_of_lengths(warn)
  self.models:describe(summary.targets or {}, warn)
  warn_of_upload(summary.metrics, warn)
  warn_of_cut_sessions(summary, warn)
  for _, figure in ipairs(text.sorted_keys(self.lacking)) do
    local replies = format.plural(self.lacking[figure], "successful request")
    warn("%s had no %s, and so missed the slo: %s.", replies, figure, WHY_LACKING[figure])
  end
  for _, why in ipairs(text.sorted_keys(self.untimed)) do
    warn("No ttft, rtf or underrun for %s: %s.", format.plural(self.untimed[why], "request"), why)
  end
  if self.hung > 0 then
    warn(
      "The stream of %s hung after its finish, until a timeout closed it. Latencies end at the finish, but the "
        .. "wait held a connection and lowers the rates. Look for a proxy that does not end the response.",
      format.plural(self.hung, "request")
    )
  end
  if self.overcached > 0 then
    warn(
      "The server counted more cached than input tokens in %s, so its input count probably leaves them out: "
        .. "input figures read low, and cache_hit_rate high.",
      format.plural(self.overcached, "request")
    )
  elseif self.opening_cached > MAX_CACHED_SHARE * self.opening_input then
    warn(
      "%s of input tokens were cached by the server, which shortens ttft. Unless prompts are meant to "
        .. "share text, use a new --salt or new prompts, or reset the server's cache.",
      format.share(summary.cache_hit_rate)
    )
  end
  if estimated > 0 then
    warn(
      "Token counts of %s are estimates, and so are tpot and token rates: the server reported no usage. "
        .. "Give the model's --tokenizer.",
      format.plural(estimated, "request")
    )
  end
  if summary.client.resends > 0 then
    warn(
      "%s followed a reused connection that had died. Their times count from the first attempt; the "
        .. "server may have seen them twice.",
      format.plural(summary.client.resends, "resend")
    )
  end
  if self.cancelled_silent > 0 and summary.complete then
    warn(
      "ttft, as shown, leaves out %s cancelled before any content.",
      format.plural(self.cancelled_silent, "request")
    )
  end
end

return M
