#include "tokenizer/model.h"

#include <stdio.h>
#include <string.h>

/* The oldest files do not name their model. */
static const char *implied_type(const TokenizerFile *file, const json_t *config) {
  if (file->has_merges) return "BPE";
  if (file->scores.size > 0) return "Unigram";
  return settings_get(config, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

Model *model_new(const TokenizerFile *file, Fault *fault) {
  const json_t *config = settings_get(file->settings, "model");
  const char *type = settings_text(config, "type", implied_type(file, config), fault).data;
  if (strcmp(type, "BPE") == 0) return bpe_new(file, config, fault);
  if (strcmp(type, "Unigram") == 0) return unigram_new(file, config, fault);
  if (strcmp(type, "WordPiece") == 0) return wordpiece_new(file, config, fault);
  fault_unknown(fault, "model", type);
  return NULL;
}

void byte_tokens_read(ByteTokens *tokens, const Vocabulary *vocabulary, const json_t *config,
                      Fault *fault) {
  bool wanted = settings_flag(config, "byte_fallback", false, fault);
  for (unsigned byte = 0; byte < 256; byte++) {
    char name[8];
    size_t size = (size_t)snprintf(name, sizeof name, "<0x%02X>", byte);
    tokens->ids[byte] = wanted ? vocabulary_find(vocabulary, (Text){name, size}) : NO_ID;
  }
}

bool byte_tokens_spell(const ByteTokens *tokens, Text text, Ids *out) {
  for (size_t at = 0; at < text.size; at++) {
    if (tokens->ids[(uint8_t)text.data[at]] == NO_ID) return false;
  }
  for (size_t at = 0; at < text.size; at++) ids_push(out, tokens->ids[(uint8_t)text.data[at]]);
  return true;
}
