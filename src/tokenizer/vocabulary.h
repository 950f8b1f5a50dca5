/* A map from byte strings to numbers, in the order they were added. Starts zeroed. */
#pragma once

#include "tokenizer/lists.h"
#include "tokenizer/unicode.h"

typedef struct {
  uint32_t offset, size, id;
} VocabularyEntry;

typedef struct {
  uint32_t hash, entry_number; /* from 1; 0 in an empty slot */
} VocabularySlot;

typedef struct {
  Buffer bytes;
  VocabularyEntry *entries;
  VocabularySlot *slots;
  size_t count, slot_count;
} Vocabulary;

/* A text that is there already takes the new id. */
void vocabulary_set(Vocabulary *vocabulary, Text text, uint32_t id);

/* NO_ID if absent. */
uint32_t vocabulary_find(const Vocabulary *vocabulary, Text text);

Text vocabulary_text(const Vocabulary *vocabulary, size_t entry);

/* Leaves it empty and ready for use. */
void vocabulary_free(Vocabulary *vocabulary);
