-- RAG on three servers: embed the question, rerank what a vector store would find, then generate.
-- The table by target shows each step, and custom.first_word_s what the user waits in all.
--   benchlua run scenarios/rag.lua --mock --requests 10
local bl = require("benchlua")

local FOUND, KEPT, CORPUS = 20, 4, 10000 -- passages

local function answer(ctx)
  local question = ctx.item.prompt
  if not ctx:send({ target = "embed", input = question }).ok then return end

  local passages = {}
  for i = 1, FOUND do
    passages[i] = ctx:text(150, ctx.rng:zipf(CORPUS, 0.8)) -- popular passages come up again
  end
  local ranking = ctx:send({ target = "rerank", query = question, documents = passages, top_n = KEPT })
  if not ranking.ok then return end

  local context = {}
  for i = 1, KEPT do
    context[i] = passages[ranking.state.results[i].index + 1]
  end
  local prompt = table.concat(context, "\n\n") .. "\n\n" .. question
  local retrieval_s = ctx:now() - ctx.time
  local reply = ctx:send({ target = "generate", prompt = prompt, max_tokens = 128 })
  if reply.ttft then ctx:record("first_word_s", retrieval_s + reply.ttft) end
end

return bl.scenario({
  targets = {
    embed = { url = bl.param("embed", "http://localhost:8001"), backend = "openai-embeddings" },
    rerank = { url = bl.param("rerank", "http://localhost:8002"), backend = "rerank" },
    generate = { url = bl.param("generate", "http://localhost:8000") },
  },
  dataset = function(ctx)
    return { prompt = ctx:text(30) }
  end,
  session = answer,
  load = { rate = 5, duration = "1m" },
})
