#include "tokenizer/words.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/rng.h"

/* A word and its trailing space fill one slot, so that each is copied with a single move. */
enum { SLOT_BYTES = 16 };

struct Words {
  char (*slots)[SLOT_BYTES];
  uint8_t *sizes;
  uint32_t count;
  Buffer positions, text;
};

static void add_word(Words *words, const char *word, size_t size) {
  if (size == 0 || size >= SLOT_BYTES) return;
  memset(words->slots[words->count], ' ', SLOT_BYTES);
  memcpy(words->slots[words->count], word, size);
  words->sizes[words->count++] = (uint8_t)(size + 1);
}

Words *bl_words_new(const char *list, size_t size) {
  Words *words = xcalloc(1, sizeof *words);
  size_t most = size / 2 + 1;
  words->slots = xmalloc(most * SLOT_BYTES);
  words->sizes = xmalloc(most);
  size_t start = 0;
  for (size_t at = 0; at <= size; at++) {
    if (at < size && (unsigned char)list[at] > ' ') continue;
    add_word(words, list + start, at - start);
    start = at + 1;
  }
  if (words->count > 0) return words;
  bl_words_free(words);
  return NULL;
}

void bl_words_free(Words *words) {
  if (!words) return;
  free(words->slots);
  free(words->sizes);
  buffer_free(&words->positions);
  buffer_free(&words->text);
  free(words);
}

const uint32_t *bl_words_positions(Words *words, size_t count, uint64_t key) {
  buffer_reserve(&words->positions, (count + 2) * sizeof(uint32_t));
  uint32_t *positions = (void *)words->positions.data;
  uint64_t state = rng_mix(key);
  for (size_t i = 0; i < count; i += 2) {
    uint64_t bits = rng_next(&state);
    positions[i] = (uint32_t)(((bits >> 32) * words->count) >> 32);
    positions[i + 1] = (uint32_t)(((bits & UINT32_MAX) * words->count) >> 32);
  }
  return positions;
}

const char *bl_words_text(Words *words, size_t count, uint64_t key, size_t *size) {
  const uint32_t *positions = bl_words_positions(words, count, key);
  buffer_reserve(&words->text, (count + 1) * SLOT_BYTES);
  char *text = words->text.data;
  size_t filled = 0;
  for (size_t i = 0; i < count; i++) {
    memcpy(text + filled, words->slots[positions[i]], SLOT_BYTES);
    filled += words->sizes[positions[i]];
  }
  *size = filled > 0 ? filled - 1 : 0;
  return text;
}
