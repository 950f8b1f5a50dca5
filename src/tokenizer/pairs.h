/* A map of fixed capacity from two numbers to a third. All three share one 64-bit slot, which keeps
 * the merges of a large vocabulary in the processor's cache. */
#pragma once

#include <string.h>

#include "tokenizer/lists.h"

enum {
  PAIR_KEY_BITS = 21,
  PAIR_VALUE_BITS = 22,
  PAIR_KEY_LIMIT = (1 << PAIR_KEY_BITS) - 1, /* keys and values stay below their limits */
  PAIR_ABSENT = (1 << PAIR_VALUE_BITS) - 1,
};

typedef struct {
  uint64_t *slots; /* all ones when empty; the owner frees them */
  unsigned bits;
} Pairs;

static inline void pairs_init(Pairs *pairs, size_t capacity) {
  pairs->bits = 1;
  while ((size_t)1 << pairs->bits < 3 * capacity) pairs->bits++;
  pairs->slots = xmalloc(sizeof *pairs->slots << pairs->bits);
  memset(pairs->slots, 0xFF, sizeof *pairs->slots << pairs->bits);
}

static inline uint64_t pairs_key(uint32_t left, uint32_t right) {
  return (uint64_t)left << PAIR_KEY_BITS | right;
}

static inline uint64_t *pairs_slot(const Pairs *pairs, uint64_t key) {
  size_t mask = ((size_t)1 << pairs->bits) - 1, at = key * 0x9E3779B97F4A7C15 >> (64 - pairs->bits);
  while (pairs->slots[at] >> PAIR_VALUE_BITS != key && pairs->slots[at] != UINT64_MAX) {
    at = (at + 1) & mask;
  }
  return &pairs->slots[at];
}

static inline void pairs_set(Pairs *pairs, uint32_t left, uint32_t right, uint32_t value) {
  uint64_t key = pairs_key(left, right);
  *pairs_slot(pairs, key) = key << PAIR_VALUE_BITS | value;
}

/* PAIR_ABSENT, which is above every value, if there is none. */
static inline uint32_t pairs_find(const Pairs *pairs, uint32_t left, uint32_t right) {
  return *pairs_slot(pairs, pairs_key(left, right)) & PAIR_ABSENT;
}
