/* The simulated accelerator: batch slots, their queue, the prefix cache and LoRA adapters. It
 * decides how long things take, and knows nothing of HTTP. */
#pragma once

#include <sys/queue.h>

#include "mock/options.h"
#include "mock/prefix_cache.h"
#include "mock/vocabulary.h"

typedef struct Sequence {
  /* The owner fills these before engine_submit. */
  Tokens *tokens;
  uint64_t cache_salt;
  bool skips_cache;
  int adapter; /* -1 for none */
  int64_t arrived_ns, ttft_ns, itl_ns;
  uint64_t rng;
  /* The sequence has a slot, and its first chunk is due at `first_ns`. Must not call the engine. */
  void (*on_start)(void *user);
  void *user;

  TAILQ_ENTRY(Sequence) link;
  enum { SEQUENCE_IDLE, SEQUENCE_WAITING, SEQUENCE_RUNNING } state;
  int cached_tokens;
  int64_t started_ns, first_ns;
} Sequence;

typedef struct {
  char *name;
  uint64_t last_use; /* 0 while it is not loaded */
} Adapter;

enum { ENGINE_DRAFT_POSITIONS = 64 };

typedef struct {
  int64_t prompt_tokens, cached_tokens, generated_tokens, finished;
  int64_t drafts, accepted_tokens; /* each chunk after the first counts as one draft */
  int64_t accepted_at[ENGINE_DRAFT_POSITIONS];
} EngineTotals;

typedef struct {
  const MockOptions *options;
  PrefixCache *cache;
  TAILQ_HEAD(, Sequence) queue;
  int running, waiting;
  Adapter *adapters;
  int adapter_count, loaded_adapters;
  uint64_t adapter_uses;
  EngineTotals totals;
} Engine;

void engine_init(Engine *engine, const MockOptions *options);
/* The adapter's index, or -1. */
int engine_find_adapter(const Engine *engine, const char *name);
void engine_submit(Engine *engine, Sequence *sequence);
/* The time from one chunk to the next, under the present load. */
int64_t engine_gap_ns(const Engine *engine, Sequence *sequence);
void engine_count_chunk(Engine *engine, int tokens, bool first);
/* Takes a sequence out of the queue or its slot, and caches the tokens it has gained. The slot's
 * next holder starts at `at_ns`, so a late timer costs no capacity. */
void engine_release(Engine *engine, Sequence *sequence, int64_t at_ns);
void engine_free(Engine *engine);
