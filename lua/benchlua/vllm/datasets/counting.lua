-- Counts tokens as vLLM would, also where the model's tokenizer is not at hand or is not the server's.
local log = require("benchlua.util.log")
local sources = require("benchlua.text.sources")

local M = {}

-- What a server adds beyond this is a chat template, which vLLM's lengths leave out.
local MAX_SPECIALS = 2
local TRIAL_TOKENS = 256

---@param ctx table
---@return integer tokens that the server adds to a prompt; 0 until the probe has shown it
function M.overhead(ctx)
  return ctx.target.known_overhead() or 0
end

---The tokens, such as BOS, that the tokenizer adds to a text. vLLM's lengths include them.
---@param ctx table
---@return integer count without a tokenizer, 0 until the probe has shown it
function M.specials(ctx)
  local tokenizer, added = ctx.target.text_source().tokenizer, M.overhead(ctx)
  if tokenizer.exact then return tokenizer.special_count or 0 end
  return added <= MAX_SPECIALS and added or 0
end

---For lengths that decide what is sent. It may block, so it is for planning.
---@param ctx table
---@param content string
---@return integer count without special tokens
function M.count(ctx, content)
  local source = ctx.target.text_source()
  if source.kind == "tokenizer" or content == "" then return source.tokenizer:count(content) end
  local ids = source.kind == "server" and ctx.target.tokenize(content)
  if ids then return #ids end
  log.warn_once("vllm estimate", "the rows' lengths are estimates; give --tokenizer to get vLLM's requests")
  return source.tokenizer:count(content)
end

---vLLM cuts made-up prompts that are longer for the server than for the client. Here they are made of the
---server's own tokens instead.
---@param ctx table
function M.align_with_server(ctx)
  local target = ctx.target
  local source = target.text_source()
  local ids = source.kind == "tokenizer" and target.tokenize(source:text(TRIAL_TOKENS, 0))
  -- Some servers add their special tokens whatever they are asked.
  if not ids or #ids <= TRIAL_TOKENS + MAX_SPECIALS then return end
  local servers = sources.server(target.tokenize)
  target.text_source(servers)
  log.warn(
    "the server counts %d tokens where the tokenizer %s counts %d, so prompts %s",
    #ids,
    source.name,
    TRIAL_TOKENS,
    servers and "are made with the server's" or "will be longer than asked"
  )
end

return M
