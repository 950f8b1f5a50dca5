#include "mock/engine.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/rng.h"

#define MAX_DELAY_NS 1e15 /* Sums of delays stay far from overflow. */

static void list_adapters(Engine *engine, const char *names) {
  while (*(names += strspn(names, ", "))) {
    size_t size = strcspn(names, ", ");
    engine->adapters =
        xrealloc(engine->adapters, (size_t)(engine->adapter_count + 1) * sizeof(Adapter));
    engine->adapters[engine->adapter_count++] = (Adapter){.name = xstrndup(names, size)};
    names += size;
  }
}

void engine_init(Engine *engine, const MockOptions *options) {
  *engine = (Engine){.options = options};
  engine->cache = prefix_cache_new((size_t)options->cache_blocks, (size_t)options->block_size);
  TAILQ_INIT(&engine->queue);
  TAILQ_INIT(&engine->batch);
  if (options->loras) list_adapters(engine, options->loras);
}

int engine_find_adapter(const Engine *engine, const char *name) {
  for (int i = 0; i < engine->adapter_count; i++) {
    if (strcmp(engine->adapters[i].name, name) == 0) return i;
  }
  return -1;
}

static void unload_oldest_adapter(Engine *engine, Adapter *newest) {
  Adapter *oldest = newest;
  for (Adapter *each = engine->adapters; each < engine->adapters + engine->adapter_count; each++) {
    if (each->last_use && each->last_use < oldest->last_use) oldest = each;
  }
  oldest->last_use = 0;
  engine->loaded_adapters--;
}

/* Returns the time that loading takes. */
static int64_t use_adapter(Engine *engine, Adapter *adapter) {
  bool loaded = adapter->last_use != 0;
  adapter->last_use = ++engine->adapter_uses;
  if (loaded) return 0;
  if (++engine->loaded_adapters > engine->options->lora_slots)
    unload_oldest_adapter(engine, adapter);
  return engine->options->lora_load_ns;
}

int64_t engine_jitter(const Engine *engine, uint64_t *rng, double delay_ns) {
  delay_ns *= 1 + engine->options->jitter * (2 * rng_float(rng) - 1);
  return (int64_t)(delay_ns < MAX_DELAY_NS ? delay_ns : MAX_DELAY_NS);
}

static int64_t under_load(const Engine *engine, Sequence *sequence, double delay_ns) {
  delay_ns *= 1 + engine->options->slowdown * (engine->running - 1);
  return engine_jitter(engine, &sequence->rng, delay_ns);
}

static size_t visit_cache(Engine *engine, const Sequence *sequence) {
  if (sequence->skips_cache) return 0;
  return prefix_cache_visit(engine->cache, sequence->cache_salt, sequence->tokens->items,
                            sequence->tokens->count);
}

static void look_up_prompt(Engine *engine, Sequence *sequence) {
  size_t count = sequence->tokens->count;
  size_t cached = visit_cache(engine, sequence);
  /* The first token comes from computing the prompt's last, so its block is never a hit. */
  if (cached && cached == count) cached -= (size_t)engine->options->block_size;
  engine->totals.prompt_tokens += (int64_t)count;
  engine->totals.cached_tokens += (int64_t)cached;
  sequence->cached_tokens = (int)cached;
}

static void leave(Engine *engine, Sequence *sequence) {
  if (sequence->state == SEQUENCE_WAITING) {
    TAILQ_REMOVE(&engine->queue, sequence, link);
    engine->waiting--;
  } else if (sequence->state == SEQUENCE_RUNNING) {
    TAILQ_REMOVE(&engine->batch, sequence, link);
    engine->running--;
  }
  sequence->state = SEQUENCE_IDLE;
}

bool engine_has_slot(const Engine *engine) {
  return engine->options->capacity == 0 || engine->running < engine->options->capacity;
}

int64_t engine_admit(Engine *engine, Sequence *sequence, int64_t at_ns) {
  leave(engine, sequence);
  TAILQ_INSERT_TAIL(&engine->batch, sequence, link);
  engine->running++;
  sequence->state = SEQUENCE_RUNNING;
  if (!sequence->started_ns) {
    look_up_prompt(engine, sequence);
    sequence->started_ns = at_ns > sequence->arrived_ns ? at_ns : sequence->arrived_ns;
  }
  return sequence->adapter < 0 ? 0 : use_adapter(engine, &engine->adapters[sequence->adapter]);
}

void engine_preempt(Engine *engine, Sequence *sequence) {
  leave(engine, sequence);
  TAILQ_INSERT_HEAD(&engine->queue, sequence, link);
  engine->waiting++;
  sequence->state = SEQUENCE_WAITING;
  engine->totals.preemptions++;
}

static void start_next(Engine *engine, int64_t at_ns) {
  Sequence *sequence = TAILQ_FIRST(&engine->queue);
  if (!sequence || !engine_has_slot(engine)) return;
  double delay_ns = (double)(sequence->ttft_ns + engine_admit(engine, sequence, at_ns));
  size_t uncached = sequence->tokens->count - (size_t)sequence->cached_tokens;
  delay_ns += (double)engine->options->prefill_ns * (double)uncached;
  sequence->first_ns = sequence->started_ns + under_load(engine, sequence, delay_ns);
  sequence->on_start(sequence->user);
}

void engine_submit(Engine *engine, Sequence *sequence) {
  sequence->state = SEQUENCE_WAITING;
  TAILQ_INSERT_TAIL(&engine->queue, sequence, link);
  engine->waiting++;
  if (engine->scheduler) {
    engine->wake_scheduler(engine->scheduler);
  } else {
    start_next(engine, sequence->arrived_ns);
  }
}

int64_t engine_gap_ns(const Engine *engine, Sequence *sequence) {
  return under_load(engine, sequence, (double)sequence->itl_ns);
}

void engine_count_chunk(Engine *engine, int tokens, bool first) {
  EngineTotals *totals = &engine->totals;
  totals->generated_tokens += tokens;
  if (first) return;
  totals->drafts++;
  totals->accepted_tokens += tokens - 1;
  for (int at = 0; at < tokens - 1 && at < ENGINE_DRAFT_POSITIONS; at++) totals->accepted_at[at]++;
}

void engine_release(Engine *engine, Sequence *sequence, int64_t at_ns) {
  if (sequence->state == SEQUENCE_RUNNING) visit_cache(engine, sequence);
  leave(engine, sequence);
  if (!engine->scheduler) start_next(engine, at_ns);
}

void engine_free(Engine *engine) {
  for (int i = 0; i < engine->adapter_count; i++) free(engine->adapters[i].name);
  free(engine->adapters);
  prefix_cache_free(engine->cache);
}
