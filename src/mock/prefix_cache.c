#include "mock/prefix_cache.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/alloc.h"

/* Links are indexes into `blocks`. Block 0 holds nothing: it ends the bucket chains and is the
 * head of the ring of uses, whose `older` is the newest block and whose `newer` is the oldest. */
typedef struct {
  uint64_t hash;
  uint32_t next_in_bucket, older, newer;
} Block;

struct PrefixCache {
  Block *blocks;
  uint32_t *buckets;
  size_t max_blocks, used_blocks, bucket_count, block_tokens;
};

PrefixCache *prefix_cache_new(size_t max_blocks, size_t block_tokens) {
  PrefixCache *cache = xmalloc(sizeof *cache);
  *cache = (PrefixCache){.max_blocks = max_blocks, .block_tokens = block_tokens, .bucket_count = 1};
  while (cache->bucket_count < 2 * max_blocks) cache->bucket_count *= 2;
  cache->blocks = xcalloc(max_blocks + 1, sizeof *cache->blocks);
  cache->buckets = xcalloc(cache->bucket_count, sizeof *cache->buckets);
  return cache;
}

/* The link that leads to the block with this hash, or else the 0 that ends its bucket. */
static uint32_t *find_link(const PrefixCache *cache, uint64_t hash) {
  uint32_t *link = &cache->buckets[hash & (cache->bucket_count - 1)];
  while (*link && cache->blocks[*link].hash != hash) link = &cache->blocks[*link].next_in_bucket;
  return link;
}

static void leave_ring(Block *blocks, uint32_t at) {
  blocks[blocks[at].older].newer = blocks[at].newer;
  blocks[blocks[at].newer].older = blocks[at].older;
}

static void join_ring_behind(Block *blocks, uint32_t at, uint32_t newer) {
  blocks[at].newer = newer;
  blocks[at].older = blocks[newer].older;
  blocks[blocks[at].older].newer = at;
  blocks[newer].older = at;
}

static uint32_t add_block(PrefixCache *cache, uint64_t hash) {
  uint32_t at = cache->blocks[0].newer;
  if (cache->used_blocks < cache->max_blocks) {
    at = (uint32_t)++cache->used_blocks;
  } else {
    leave_ring(cache->blocks, at);
    *find_link(cache, cache->blocks[at].hash) = cache->blocks[at].next_in_bucket;
  }
  cache->blocks[at] = (Block){.hash = hash};
  *find_link(cache, hash) = at;
  return at;
}

size_t prefix_cache_visit(PrefixCache *cache, uint64_t salt, const uint32_t *ids, size_t count) {
  size_t whole_blocks = count / cache->block_tokens;
  if (whole_blocks > cache->max_blocks) whole_blocks = cache->max_blocks;
  size_t hits = 0;
  uint64_t hash = salt;
  uint32_t previous = 0;
  for (size_t i = 0; i < whole_blocks; i++, ids += cache->block_tokens) {
    hash = XXH3_64bits_withSeed(ids, cache->block_tokens * sizeof *ids, hash);
    uint32_t at = *find_link(cache, hash);
    if (at) {
      hits++;
      leave_ring(cache->blocks, at);
    } else {
      at = add_block(cache, hash);
    }
    /* A block counts as older than the one before it, so a prompt is forgotten from its end and
     * the hits are always its leading blocks. */
    join_ring_behind(cache->blocks, at, previous);
    previous = at;
  }
  return hits * cache->block_tokens;
}

void prefix_cache_reset(PrefixCache *cache) {
  memset(cache->buckets, 0, cache->bucket_count * sizeof *cache->buckets);
  cache->blocks[0] = (Block){0};
  cache->used_blocks = 0;
}

double prefix_cache_usage(const PrefixCache *cache) {
  return cache->max_blocks ? (double)cache->used_blocks / (double)cache->max_blocks : 0;
}

void prefix_cache_free(PrefixCache *cache) {
  free(cache->blocks);
  free(cache->buckets);
  free(cache);
}
