/* Remembers the ids of words, in bounded memory. Most words of a text have been seen before, so
 * this lookup sets the speed of encoding. Words must have their slack. */
#pragma once

#include <string.h>

#include "tokenizer/vocabulary.h"

enum { CACHE_KEY_BYTES = 15, CACHE_ENTRY_IDS = 3, CACHE_BUCKET_BITS = 15 };

typedef struct {
  uint64_t low, high; /* the word, padded with zeros, with its size in the last byte */
} CacheKey;

typedef struct {
  CacheKey key;
  uint32_t ids[CACHE_ENTRY_IDS], count;
} CacheEntry;

/* One cache line; the newer entry comes first. */
typedef struct {
  _Alignas(64) CacheEntry entries[2];
} CacheBucket;

typedef struct {
  void *allocation;
  CacheBucket *buckets;
  Vocabulary large; /* from a word too large for an entry to its place in `large_ids` */
  Ids large_ids;    /* a count, then that many ids */
} Cache;

void cache_init(Cache *cache);
void cache_store(Cache *cache, Text word, const uint32_t *ids, size_t count);
void cache_free(Cache *cache);
bool cache_recall_large(const Cache *cache, Text word, Ids *out);

static inline CacheKey cache_key(Text word) {
  static const uint8_t MASKS[2 * CACHE_KEY_BYTES + 1] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                         255, 255, 255, 255, 255, 255, 255};
  CacheKey key, mask;
  memcpy(&key, word.data, sizeof key);
  memcpy(&mask, MASKS + CACHE_KEY_BYTES - word.size, sizeof mask);
  return (CacheKey){key.low & mask.low, (key.high & mask.high) | (uint64_t)word.size << 56};
}

static inline CacheBucket *cache_bucket(const Cache *cache, CacheKey key) {
  uint64_t hash = (key.low ^ (key.high * 0xC2B2AE3D27D4EB4F >> 7)) * 0x9E3779B97F4A7C15;
  return &cache->buckets[hash >> (64 - CACHE_BUCKET_BITS)];
}

static inline void cache_prefetch(const Cache *cache, Text word) {
  if (word.size <= CACHE_KEY_BYTES) __builtin_prefetch(cache_bucket(cache, cache_key(word)));
}

/* Appends the word's ids if they are known. */
static inline bool cache_recall(const Cache *cache, Text word, Ids *out) {
  if (word.size > CACHE_KEY_BYTES) return cache_recall_large(cache, word, out);
  CacheKey key = cache_key(word);
  const CacheEntry *entry = cache_bucket(cache, key)->entries;
  entry += ((entry->key.low ^ key.low) | (entry->key.high ^ key.high)) != 0;
  if ((entry->key.low ^ key.low) | (entry->key.high ^ key.high)) return false;
  if (entry->count > CACHE_ENTRY_IDS) return cache_recall_large(cache, word, out);
  ids_reserve(out, CACHE_ENTRY_IDS);
  memcpy(out->items + out->count, entry->ids, sizeof entry->ids);
  out->count += entry->count;
  return true;
}
