#include <stdio.h>
#include <stdlib.h>

#include "tokenizer/pipeline.h"

/* As in Hugging Face's library, the id in the file is only a note: a token keeps the id that it has
 * in the vocabulary, and a new one takes the next free id. */
static uint32_t added_id(const Tokenizer *tokenizer, Text content, uint32_t *next_id) {
  uint32_t id = vocabulary_find(&tokenizer->added_texts, content);
  if (id == NO_ID) id = vocabulary_find(&tokenizer->file.vocabulary, content);
  if (id == NO_ID) id = *next_id;
  if (id >= *next_id) *next_id = id + 1;
  return id;
}

/* An added token decodes to the text that it matches, which is `content` after any normalizer. A
 * byte-level decoder needs that text spelled, unless the vocabulary has the token's spelling. */
static void add_decoded(Tokenizer *tokenizer, Text content, Text matched) {
  Buffer *out = &tokenizer->added_decoded;
  size_t start = out->size;
  if (!decoder_takes_spelled_bytes(tokenizer->decoder)) {
    buffer_append(out, matched.data, matched.size);
  } else if (vocabulary_find(&tokenizer->file.vocabulary, content) == NO_ID) {
    unicode_spell_bytes(out, matched);
  } else {
    buffer_append(out, content.data, content.size);
  }
  spans_push(&tokenizer->added_spans, start, out->size);
}

static void add_token(Tokenizer *tokenizer, const json_t *config, uint32_t *next_id, Ids *special) {
  Fault *fault = &tokenizer->fault;
  Text content = settings_text(config, "content", NULL, fault);
  if (content.size == 0) return;
  AddedToken token = {.id = added_id(tokenizer, content, next_id),
                      .single_word = settings_flag(config, "single_word", false, fault),
                      .strip_left = settings_flag(config, "lstrip", false, fault),
                      .strip_right = settings_flag(config, "rstrip", false, fault)};
  if (settings_flag(config, "control", false, fault)) {
    fault_unknown(fault, "added token setting", "control");
  }
  vocabulary_set(&tokenizer->added_texts, content, token.id);
  bool is_special = settings_flag(config, "special", false, fault), first = false;
  if (is_special) ids_push(special, token.id);
  AddedSet *set = &tokenizer->added_raw;
  Text matched = content;
  if (settings_flag(config, "normalized", !is_special, fault)) {
    tokenizer->input.size = 0;
    buffer_append(&tokenizer->input, content.data, content.size);
    matched = normalizer_apply(tokenizer->normalizer, text_of(&tokenizer->input), &first, fault);
    set = &tokenizer->added_normalized;
  }
  if (!added_insert(set, matched, token)) fault_set(fault, "its added tokens are over 2 MB");
  bool is_new = tokenizer->added_spans.count < tokenizer->added_texts.count;
  if (is_new) add_decoded(tokenizer, content, matched);
}

static void index_by_id(Tokenizer *tokenizer, const Ids *special) {
  const Vocabulary *sources[] = {&tokenizer->file.vocabulary, &tokenizer->added_texts};
  for (size_t s = 0; s < 2; s++) {
    for (size_t i = 0; i < sources[s]->count; i++) {
      uint32_t id = sources[s]->entries[i].id;
      if (id >= tokenizer->size) tokenizer->size = id + 1;
    }
  }
  tokenizer->tokens = xcalloc(tokenizer->size + 1, sizeof *tokenizer->tokens);
  uint32_t entry_number = 0;
  for (size_t s = 0; s < 2; s++) {
    for (size_t i = 0; i < sources[s]->count; i++) {
      tokenizer->tokens[sources[s]->entries[i].id].entry_number = ++entry_number;
    }
  }
  for (size_t i = 0; i < special->count; i++) tokenizer->tokens[special->items[i]].special = true;
}

static void read_added_tokens(Tokenizer *tokenizer) {
  const TokenizerFile *file = &tokenizer->file;
  const json_t *list = settings_get(file->settings, "added_tokens");
  if (list && !json_is_array(list)) fault_set(&tokenizer->fault, "\"added_tokens\" must be a list");
  size_t scored = file->scores.size / sizeof(double);
  uint32_t next_id = (uint32_t)(scored ? scored : file->vocabulary.count);
  Ids special = {0};
  for (size_t i = 0; i < json_array_size(list) && !tokenizer->fault.failed; i++) {
    add_token(tokenizer, json_array_get(list, i), &next_id, &special);
  }
  added_seal(&tokenizer->added_raw);
  added_seal(&tokenizer->added_normalized);
  index_by_id(tokenizer, &special);
  free(special.items);
}

static void count_template(int *count, const json_t *processor) {
  const json_t *parts = settings_get(processor, "single");
  for (size_t i = 0; i < json_array_size(parts); i++) {
    const json_t *part = json_array_get(parts, i);
    const char *name = json_string_value(settings_get(settings_get(part, "SpecialToken"), "id"));
    const json_t *token =
        name ? settings_get(settings_get(processor, "special_tokens"), name) : part;
    *count += (int)json_array_size(settings_get(token, "ids"));
  }
}

static void count_framing(void *self, const char *type, const json_t *processor, Fault *fault) {
  int *count = self;
  if (!strcmp(type, "TemplateProcessing")) {
    count_template(count, processor);
  } else if (!strcmp(type, "BertProcessing") || !strcmp(type, "RobertaProcessing")) {
    *count += 2;
  } else if (strcmp(type, "ByteLevel") != 0) {
    fault_unknown(fault, "post-processor", type);
  }
}

/* The post-processor is never run, so one that is unknown does not spoil the tokenizer. */
static int framing_count(const json_t *settings) {
  int count = 0;
  Fault fault = {0};
  settings_each(settings_get(settings, "post_processor"), "processors", count_framing, &count,
                &fault);
  return fault.failed ? -1 : count;
}

static bool assemble(Tokenizer *tokenizer) {
  Fault *fault = &tokenizer->fault;
  const json_t *settings = tokenizer->file.settings;
  const char *version = settings_text(settings, "version", "1.0", fault).data;
  if (strncmp(version, "1.", 2) != 0 && strncmp(version, "2.", 2) != 0) {
    return fault_unknown(fault, "format version", version);
  }
  Splitter *splitter = &tokenizer->splitter;
  tokenizer->normalizer = normalizer_new(settings_get(settings, "normalizer"), fault);
  splitter_read(splitter, settings, fault);
  tokenizer->decoder = decoder_new(settings_get(settings, "decoder"), fault);
  tokenizer->model = model_new(&tokenizer->file, fault);
  if (fault->failed) return false;
  file_drop_merges(&tokenizer->file);
  if (splitter->word_stage == 0 && tokenizer->model->joins_marker) {
    splitter_add_word_cuts(splitter, tokenizer->model->joins_marker, fault);
  }
  if (splitter->word_stage == 0) splitter->word_stage = splitter->count;
  read_added_tokens(tokenizer);
  tokenizer->framing_count = framing_count(settings);
  cache_init(&tokenizer->cache);
  return !fault->failed;
}

Tokenizer *bl_tokenizer_load(const char *json, size_t size, char *error, size_t error_size) {
  Tokenizer *tokenizer = xcalloc(1, sizeof *tokenizer);
  if (file_read(&tokenizer->file, (Text){json, size}, &tokenizer->fault) && assemble(tokenizer)) {
    return tokenizer;
  }
  snprintf(error, error_size, "%s", tokenizer->fault.message);
  bl_tokenizer_free(tokenizer);
  return NULL;
}

void bl_tokenizer_free(Tokenizer *tokenizer) {
  if (!tokenizer) return;
  added_free(&tokenizer->added_raw);
  normalizer_free(tokenizer->normalizer);
  added_free(&tokenizer->added_normalized);
  splitter_free(&tokenizer->splitter);
  cache_free(&tokenizer->cache);
  if (tokenizer->model) tokenizer->model->free(tokenizer->model);
  decoder_free(tokenizer->decoder);
  vocabulary_free(&tokenizer->added_texts);
  buffer_free(&tokenizer->added_decoded);
  free(tokenizer->added_spans.items);
  free(tokenizer->tokens);
  buffer_free(&tokenizer->input);
  free(tokenizer->ids.items);
  file_free(&tokenizer->file);
  free(tokenizer);
}
