#include "tokenizer/cache.h"

#include <stdlib.h>

enum { MAX_WORD_BYTES = 256, MAX_LARGE_WORDS = 1 << 15, MAX_LARGE_IDS = 1 << 19 };

void cache_init(Cache *cache) {
  size_t size = sizeof(CacheBucket) << CACHE_BUCKET_BITS, alignment = _Alignof(CacheBucket);
  char *memory = xmalloc(size + alignment);
  cache->allocation = memory;
  /* Writing it now spares the load its page faults. */
  cache->buckets = memset(memory + (alignment - (uintptr_t)memory % alignment), 0, size);
}

bool cache_recall_large(const Cache *cache, Text word, Ids *out) {
  uint32_t place = word.size <= MAX_WORD_BYTES ? vocabulary_find(&cache->large, word) : NO_ID;
  if (place == NO_ID) return false;
  const uint32_t *stored = cache->large_ids.items + place;
  for (uint32_t i = 1; i <= stored[0]; i++) ids_push(out, stored[i]);
  return true;
}

static void store_large(Cache *cache, Text word, const uint32_t *ids, size_t count) {
  if (cache->large.count >= MAX_LARGE_WORDS || cache->large_ids.count >= MAX_LARGE_IDS) {
    vocabulary_free(&cache->large);
    cache->large_ids.count = 0;
  }
  vocabulary_set(&cache->large, word, (uint32_t)cache->large_ids.count);
  ids_push(&cache->large_ids, (uint32_t)count);
  for (size_t i = 0; i < count; i++) ids_push(&cache->large_ids, ids[i]);
}

void cache_store(Cache *cache, Text word, const uint32_t *ids, size_t count) {
  if (word.size > MAX_WORD_BYTES) return;
  if (word.size > CACHE_KEY_BYTES || count > CACHE_ENTRY_IDS) store_large(cache, word, ids, count);
  if (word.size > CACHE_KEY_BYTES) return;
  CacheKey key = cache_key(word);
  CacheEntry *entries = cache_bucket(cache, key)->entries;
  entries[1] = entries[0];
  entries[0] = (CacheEntry){.key = key, .count = (uint32_t)count};
  for (size_t i = 0; i < count && i < CACHE_ENTRY_IDS; i++) entries[0].ids[i] = ids[i];
}

void cache_free(Cache *cache) {
  free(cache->allocation);
  vocabulary_free(&cache->large);
  free(cache->large_ids.items);
}
