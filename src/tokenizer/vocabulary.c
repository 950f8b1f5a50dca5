#include "tokenizer/vocabulary.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FIRST_SLOT_COUNT = 1024, GROWTH = 4 };

Text vocabulary_text(const Vocabulary *vocabulary, size_t entry) {
  const VocabularyEntry *found = &vocabulary->entries[entry];
  return (Text){vocabulary->bytes.data + found->offset, found->size};
}

static uint32_t hash_of(Text text) {
  return (uint32_t)XXH3_64bits(text.data, text.size);
}

/* The slot that holds `text`, or the empty one where it belongs. */
static VocabularySlot *find_slot(const Vocabulary *vocabulary, Text text, uint32_t hash) {
  for (size_t at = hash;; at++) {
    VocabularySlot *slot = &vocabulary->slots[at & (vocabulary->slot_count - 1)];
    if (slot->entry_number == 0) return slot;
    if (slot->hash != hash) continue;
    Text held = vocabulary_text(vocabulary, slot->entry_number - 1);
    if (held.size == text.size && text_starts_with(held, text)) return slot;
  }
}

static void grow(Vocabulary *vocabulary) {
  size_t count = vocabulary->slot_count ? GROWTH * vocabulary->slot_count : FIRST_SLOT_COUNT;
  VocabularySlot *slots = xcalloc(count, sizeof *slots);
  for (size_t i = 0; i < vocabulary->slot_count; i++) {
    if (vocabulary->slots[i].entry_number == 0) continue;
    size_t at = vocabulary->slots[i].hash;
    while (slots[at & (count - 1)].entry_number != 0) at++;
    slots[at & (count - 1)] = vocabulary->slots[i];
  }
  free(vocabulary->slots);
  vocabulary->slots = slots;
  vocabulary->slot_count = count;
  vocabulary->entries = xrealloc(vocabulary->entries, count / 2 * sizeof *vocabulary->entries);
}

void vocabulary_set(Vocabulary *vocabulary, Text text, uint32_t id) {
  if (vocabulary->count == vocabulary->slot_count / 2) grow(vocabulary);
  uint32_t hash = hash_of(text);
  VocabularySlot *slot = find_slot(vocabulary, text, hash);
  if (slot->entry_number != 0) {
    vocabulary->entries[slot->entry_number - 1].id = id;
    return;
  }
  vocabulary->entries[vocabulary->count++] =
      (VocabularyEntry){(uint32_t)vocabulary->bytes.size, (uint32_t)text.size, id};
  *slot = (VocabularySlot){hash, (uint32_t)vocabulary->count};
  buffer_append(&vocabulary->bytes, text.data, text.size);
}

uint32_t vocabulary_find(const Vocabulary *vocabulary, Text text) {
  if (vocabulary->count == 0) return NO_ID;
  uint32_t entry_number = find_slot(vocabulary, text, hash_of(text))->entry_number;
  return entry_number ? vocabulary->entries[entry_number - 1].id : NO_ID;
}

void vocabulary_free(Vocabulary *vocabulary) {
  buffer_free(&vocabulary->bytes);
  free(vocabulary->entries);
  free(vocabulary->slots);
  *vocabulary = (Vocabulary){0};
}
