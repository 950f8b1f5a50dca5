/* The "model" of a tokenizer file: what turns one word into ids. */
#pragma once

#include "tokenizer/file.h"

/* The first member of each kind of model. */
typedef struct Model Model;
struct Model {
  /* Appends the ids of a word that is not empty. */
  void (*encode)(Model *model, Text word, Ids *out, Fault *fault);
  void (*free)(Model *model);

  /* Unless NULL, a text may be cut before any ▁ that follows a byte for which this is false. */
  const bool *joins_marker;
};

/* `file` must outlive the model. After a fault the result is NULL or fit only for freeing. */
Model *model_new(const TokenizerFile *file, Fault *fault);

Model *bpe_new(const TokenizerFile *file, const json_t *config, Fault *fault);
Model *unigram_new(const TokenizerFile *file, const json_t *config, Fault *fault);
Model *wordpiece_new(const TokenizerFile *file, const json_t *config, Fault *fault);

/* The tokens <0x00> to <0xFF>, which spell what a vocabulary lacks. All NO_ID unless `config` asks
 * for "byte_fallback". */
typedef struct {
  uint32_t ids[256];
} ByteTokens;

void byte_tokens_read(ByteTokens *tokens, const Vocabulary *vocabulary, const json_t *config,
                      Fault *fault);

/* Appends nothing and gives false unless each byte has its token. */
bool byte_tokens_spell(const ByteTokens *tokens, Text text, Ids *out);
