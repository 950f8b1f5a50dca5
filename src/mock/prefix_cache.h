/* A prefix cache of whole blocks, each known by the hash of every token up to its end. The least
 * recently used block goes first. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct PrefixCache PrefixCache;

PrefixCache *prefix_cache_new(size_t max_blocks, size_t block_tokens);
/* Stores the blocks of `ids`, and returns how many leading tokens were there already. Prompts
 * with different salts share nothing. */
size_t prefix_cache_visit(PrefixCache *cache, uint64_t salt, const uint32_t *ids, size_t count);
void prefix_cache_reset(PrefixCache *cache);
/* The share of blocks in use. */
double prefix_cache_usage(const PrefixCache *cache);
void prefix_cache_free(PrefixCache *cache);
