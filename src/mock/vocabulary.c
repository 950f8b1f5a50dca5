#include "mock/vocabulary.h"

#define XXH_INLINE_ALL /* One hash for each word of each prompt. */
#include <errno.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "tokenizer/tokenizer.h"

enum {
  MAX_REMEMBERED_WORDS = 200000,
  MAX_REMEMBERED_WORD_BYTES = 256,
  MAX_ID_DIGITS = 10,
  MAX_FILE_BYTES = 1 << 30
};

struct Vocabulary {
  Tokenizer *tokenizer; /* NULL for words */
  json_t *words;        /* keyed by the bytes of the id */
};

/* False, with errno set, when the file cannot be read. */
static bool read_file(const char *path, Buffer *content) {
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  char block[BUFSIZ];
  while (!feof(file) && !ferror(file) && content->size <= MAX_FILE_BYTES) {
    buffer_append(content, block, fread(block, 1, sizeof block, file));
  }
  int cause = ferror(file) ? errno : EFBIG;
  bool whole = feof(file);
  fclose(file);
  errno = cause;
  return whole;
}

static Tokenizer *load_tokenizer(const char *path) {
  Buffer json = {0};
  char why[512];
  Tokenizer *tokenizer = NULL;
  if (read_file(path, &json)) {
    tokenizer = bl_tokenizer_load(json.data, json.size, why, sizeof why);
  } else {
    snprintf(why, sizeof why, "%s", strerror(errno));
  }
  if (!tokenizer)
    fprintf(stderr, "benchlua mock: --tokenizer %s: %s; it takes the path of a tokenizer.json\n",
            path, why);
  buffer_free(&json);
  return tokenizer;
}

Vocabulary *vocabulary_open(const char *path) {
  Tokenizer *tokenizer = path ? load_tokenizer(path) : NULL;
  if (path && !tokenizer) return NULL;
  Vocabulary *vocabulary = xcalloc(1, sizeof *vocabulary);
  vocabulary->tokenizer = tokenizer;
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

void vocabulary_encode(Vocabulary *vocabulary, const char *text, size_t size, Ids *tokens) {
  if (vocabulary->tokenizer) {
    size_t count = 0;
    const uint32_t *ids = bl_tokenizer_encode(vocabulary->tokenizer, text, size, &count);
    for (size_t i = 0; ids && i < count; i++) ids_push(tokens, ids[i]);
    if (!ids)
      fprintf(stderr, "benchlua mock: a text counts as no tokens: %s\n",
              bl_tokenizer_error(vocabulary->tokenizer));
    return;
  }
  const char *end = text + size;
  for (size_t length = 0; (length = next_word(&text, end)); text += length) {
    ids_push(tokens, word_id(text, length));
  }
}

void vocabulary_remember(Vocabulary *vocabulary, const char *text, size_t size) {
  if (vocabulary->tokenizer) return;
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

void vocabulary_decode(Vocabulary *vocabulary, const Ids *tokens, Buffer *text) {
  if (vocabulary->tokenizer) {
    size_t size = 0;
    const char *decoded =
        bl_tokenizer_decode(vocabulary->tokenizer, tokens->items, tokens->count, false, &size);
    if (decoded) buffer_append(text, decoded, size);
    return;
  }
  for (size_t i = 0; i < tokens->count; i++) {
    const uint32_t *id = &tokens->items[i];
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
  if (vocabulary->tokenizer) bl_tokenizer_free(vocabulary->tokenizer);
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
