/* Every protocol that the mock speaks, one family to a file. */
#pragma once

#include "mock/job.h"

extern const Dialect OPENAI, ANTHROPIC, GEMINI, OLLAMA, LLAMACPP, TGI;

extern const Protocol OPENAI_COMPLETIONS, OPENAI_CHAT, AZURE_CHAT; /* openai.c */
extern const Protocol OPENAI_RESPONSES;                            /* responses.c */
extern const Protocol OPENAI_EMBEDDINGS, RERANK;                   /* pooling.c */
extern const Protocol OPENAI_AUDIO;                                /* audio.c */
extern const Protocol OPENAI_SPEECH, OPENAI_IMAGES, BEDROCK_CONVERSE, BEDROCK_INVOKE;
extern const Protocol ANTHROPIC_MESSAGES, GEMINI_GENERATE, OLLAMA_CHAT, OLLAMA_GENERATE;
extern const Protocol LLAMACPP_COMPLETION, TGI_GENERATE, SGLANG_GENERATE, TRITON_GENERATE,
    MII_GENERATE;

/* The chosen token's logprob; the n-th alternative has n + 1 times as much. */
#define CHOSEN_LOGPROB (-0.5)

/* The chat format's logprobs for `count` tokens from `first`, as a JSON list. Others borrow it. */
void openai_write_logprobs(const Job *job, int first, int count, Buffer *out);
/* An error event, then [DONE], as vLLM and SGLang end a broken stream. */
#define OPENAI_ERROR_FRAME "data: %r\n\ndata: [DONE]\n\n"

void anthropic_count_tokens(Call *call, Buffer *out);
void gemini_count_tokens(Call *call, Buffer *out);
