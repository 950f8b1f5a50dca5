/* The simulated accelerator: batch slots, their queue, the prefix cache and LoRA adapters. It
 * decides how long things take, and knows nothing of HTTP. */
#pragma once

#include <sys/queue.h>

#include "mock/options.h"
#include "mock/prefix_cache.h"
#include "mock/vocabulary.h"

typedef struct Sequence {
  /* The owner fills these before engine_submit. */
  Ids *tokens;
  uint64_t cache_salt;
  bool skips_cache;
  int adapter; /* -1 for none */
  int output_tokens;
  int64_t arrived_ns, ttft_ns, itl_ns;
  uint64_t rng;
  /* The sequence has a slot. Its first chunk is due at `first_ns`, unless that is still 0: then a
   * scheduler announces each chunk with on_chunk. Neither may call the engine. */
  void (*on_start)(void *user);
  void (*on_chunk)(void *user, int64_t at_ns);
  void *user;

  TAILQ_ENTRY(Sequence) link;
  enum { SEQUENCE_IDLE, SEQUENCE_WAITING, SEQUENCE_RUNNING } state;
  int cached_tokens;
  int64_t started_ns, first_ns;

  /* The scheduler's. */
  int64_t uncomputed, generated;
  bool yields; /* the present step gives it a chunk */
} Sequence;

TAILQ_HEAD(Sequences, Sequence);

typedef struct {
  char *name;
  uint64_t last_use; /* 0 while it is not loaded */
} Adapter;

enum { ENGINE_DRAFT_POSITIONS = 64 };

typedef struct {
  int64_t prompt_tokens, cached_tokens, generated_tokens, finished, preemptions;
  int64_t drafts, accepted_tokens; /* each chunk after the first counts as one draft */
  int64_t accepted_at[ENGINE_DRAFT_POSITIONS];
} EngineTotals;

typedef struct {
  const MockOptions *options;
  PrefixCache *cache;
  struct Sequences queue, batch; /* waiting and running, the oldest first */
  int running, waiting;
  /* Without a scheduler, a sequence starts as soon as a slot is free, and keeps its own pace. */
  void (*wake_scheduler)(void *scheduler);
  void *scheduler;
  int64_t kv_tokens;
  Adapter *adapters;
  int adapter_count, loaded_adapters;
  uint64_t adapter_uses;
  EngineTotals totals;
} Engine;

void engine_init(Engine *engine, const MockOptions *options);
/* The adapter's index, or -1. */
int engine_find_adapter(const Engine *engine, const char *name);
void engine_submit(Engine *engine, Sequence *sequence);
bool engine_has_slot(const Engine *engine);
/* Moves a waiting sequence into a slot, and returns the time that loading its adapter takes. */
int64_t engine_admit(Engine *engine, Sequence *sequence, int64_t at_ns);
/* Moves a running sequence back to the head of the queue. */
void engine_preempt(Engine *engine, Sequence *sequence);
int64_t engine_jitter(const Engine *engine, uint64_t *rng, double delay_ns);
/* The time from one chunk to the next, under the present load. */
int64_t engine_gap_ns(const Engine *engine, Sequence *sequence);
void engine_count_chunk(Engine *engine, int tokens, bool first);
/* Takes a sequence out of the queue or its slot, and caches the tokens it has gained. The slot's
 * next holder starts at `at_ns`, so a late timer costs no capacity. */
void engine_release(Engine *engine, Sequence *sequence, int64_t at_ns);
void engine_free(Engine *engine);
