#include "mock/vocabulary.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/alloc.h"

enum { MAX_REMEMBERED_WORDS = 200000, MAX_REMEMBERED_WORD_BYTES = 256, MAX_ID_DIGITS = 10 };

struct Vocabulary {
  json_t *words; /* keyed by the bytes of the id */
};

void tokens_add(Tokens *tokens, uint32_t id) {
  if (tokens->count == tokens->capacity) {
    tokens->capacity = tokens->capacity ? 2 * tokens->capacity : 256;
    tokens->ids = xrealloc(tokens->ids, tokens->capacity * sizeof *tokens->ids);
  }
  tokens->ids[tokens->count++] = id;
}

Vocabulary *vocabulary_open(const char *path) {
  (void)path;
  Vocabulary *vocabulary = xcalloc(1, sizeof *vocabulary);
  vocabulary->words = json_object();
  return vocabulary;
}

/* Moves `word` to the start of the next word and returns its size, or 0 at the end. */
static size_t next_word(const char **word, const char *end) {
  const char *at = *word;
  while (at < end && (unsigned char)*at <= ' ') at++;
  *word = at;
  while (at < end && (unsigned char)*at > ' ') at++;
  return (size_t)(at - *word);
}

static uint32_t word_id(const char *word, size_t size) {
  if (word[0] == '#' && size > 1 && size <= 1 + MAX_ID_DIGITS) {
    uint64_t id = 0;
    size_t at = 1;
    while (at < size && word[at] >= '0' && word[at] <= '9')
      id = 10 * id + (uint64_t)(word[at++] - '0');
    if (at == size && id <= INT32_MAX) return (uint32_t)id;
  }
  return (uint32_t)XXH3_64bits(word, size) & INT32_MAX;
}

void vocabulary_encode(Vocabulary *vocabulary, const char *text, size_t size, Tokens *tokens) {
  (void)vocabulary;
  const char *end = text + size;
  for (size_t length = 0; (length = next_word(&text, end)); text += length) {
    tokens_add(tokens, word_id(text, length));
  }
}

void vocabulary_remember(Vocabulary *vocabulary, const char *text, size_t size) {
  if (json_object_size(vocabulary->words) > MAX_REMEMBERED_WORDS)
    json_object_clear(vocabulary->words);
  const char *end = text + size;
  for (size_t length = 0; (length = next_word(&text, end)); text += length) {
    if (length > MAX_REMEMBERED_WORD_BYTES) continue;
    uint32_t id = word_id(text, length);
    json_object_setn_new_nocheck(vocabulary->words, (char *)&id, sizeof id,
                                 json_stringn(text, length));
  }
}

void vocabulary_decode(Vocabulary *vocabulary, const Tokens *tokens, Buffer *text) {
  for (size_t i = 0; i < tokens->count; i++) {
    const uint32_t *id = &tokens->ids[i];
    const json_t *word = json_object_getn(vocabulary->words, (const char *)id, sizeof *id);
    if (i) buffer_append_text(text, " ");
    if (word) {
      buffer_append_text(text, json_string_value(word));
    } else {
      buffer_printf(text, "#%u", *id);
    }
  }
}

void vocabulary_close(Vocabulary *vocabulary) {
  if (!vocabulary) return;
  json_decref(vocabulary->words);
  free(vocabulary);
}

const char *vocabulary_word(uint64_t draw) {
  static const char *const words[] = {
      " the",  " of",    " and",   " to",   " in",   " is",     " that", " it",
      " for",  " on",    " with",  " as",   " time", " people", " way",  " day",
      " work", " world", " life",  " hand", " part", " place",  " case", " point",
      " good", " new",   " first", " long", " make", " know",   " take", " see"};
  return words[draw % (sizeof words / sizeof *words)];
}
