#include "mock/batch.h"

#include "base/rng.h"

typedef struct {
  int64_t budget, kv_tokens, streams, prompt_tokens, adapter_ns;
} Step;

static int64_t context_of(const Sequence *sequence) {
  return (int64_t)sequence->tokens->count + sequence->generated;
}

static bool fits(const Batch *batch, int64_t kv_tokens) {
  int limit = batch->engine->options->kv_tokens;
  return limit == 0 || kv_tokens <= limit;
}

static void schedule(Step *step, Sequence *sequence) {
  /* One that is done stays until its reader has taken the reply. */
  if (sequence->first_ns && sequence->generated >= sequence->output_tokens) return;
  if (sequence->uncomputed == 0) {
    step->streams++;
    sequence->yields = true;
    return;
  }
  int64_t chunk = sequence->uncomputed < step->budget ? sequence->uncomputed : step->budget;
  step->budget -= chunk;
  step->prompt_tokens += chunk;
  sequence->uncomputed -= chunk;
  sequence->yields = sequence->uncomputed == 0;
}

/* A lone sequence is never preempted, since nothing else could make room for it. */
static bool preempt_while_full(Batch *batch, Step *step) {
  Engine *engine = batch->engine;
  bool preempted = false;
  while (!fits(batch, step->kv_tokens) && engine->running > 1) {
    Sequence *newest = TAILQ_LAST(&engine->batch, Sequences);
    step->kv_tokens -= context_of(newest);
    newest->uncomputed = context_of(newest);
    engine_preempt(engine, newest);
    preempted = true;
  }
  return preempted;
}

static void admit_waiting(Batch *batch, Step *step) {
  Engine *engine = batch->engine;
  Sequence *next;
  while ((next = TAILQ_FIRST(&engine->queue)) && step->budget > 0 && engine_has_slot(engine)) {
    if (next->arrived_ns > batch->boundary_ns) return;
    if (engine->running > 0 && !fits(batch, step->kv_tokens + context_of(next))) return;
    bool is_new = next->started_ns == 0;
    step->adapter_ns += engine_admit(engine, next, batch->boundary_ns);
    step->kv_tokens += context_of(next);
    if (is_new) {
      next->uncomputed = context_of(next) - next->cached_tokens;
      next->on_start(next->user);
    }
    schedule(step, next);
  }
}

static int64_t duration_ns(Batch *batch, const Step *step) {
  const MockOptions *options = batch->engine->options;
  double cost_ns = (double)options->step_ns + (double)options->stream_ns * (double)step->streams +
                   (double)options->prefill_ns * (double)step->prompt_tokens;
  return engine_jitter(batch->engine, &batch->rng, cost_ns + (double)step->adapter_ns);
}

static void begin_step(void *user) {
  Batch *batch = user;
  Engine *engine = batch->engine;
  Sequence *sequence = TAILQ_FIRST(&engine->queue);
  engine->kv_tokens = 0;
  if (engine->running == 0) {
    if (!sequence) return;
    if (sequence->arrived_ns > batch->boundary_ns) batch->boundary_ns = sequence->arrived_ns;
  }
  Step step = {.budget = engine->options->batch_tokens};
  TAILQ_FOREACH(sequence, &engine->batch, link) step.kv_tokens += context_of(sequence);
  bool preempted = preempt_while_full(batch, &step);
  TAILQ_FOREACH(sequence, &engine->batch, link) schedule(&step, sequence);
  if (!preempted) admit_waiting(batch, &step);
  engine->kv_tokens = step.kv_tokens;
  batch->boundary_ns += duration_ns(batch, &step);
  timers_set(batch->timers, &batch->end, batch->boundary_ns);
}

static void end_step(void *user) {
  Batch *batch = user;
  Sequence *sequence;
  TAILQ_FOREACH(sequence, &batch->engine->batch, link) {
    if (!sequence->yields) continue;
    sequence->yields = false;
    sequence->generated += batch->engine->options->tokens_per_chunk;
    if (!sequence->first_ns) sequence->first_ns = batch->boundary_ns;
    sequence->on_chunk(sequence->user, batch->boundary_ns);
  }
  /* After the timers that send this step's chunks, so that finished sequences have left. */
  timers_set(batch->timers, &batch->begin, batch->boundary_ns + 1);
}

static void wake(void *user) {
  Batch *batch = user;
  if (!timer_armed(&batch->begin) && !timer_armed(&batch->end)) begin_step(batch);
}

void batch_init(Batch *batch, Engine *engine, Timers *timers) {
  *batch = (Batch){.engine = engine,
                   .timers = timers,
                   .begin = {.fire = begin_step, .user = batch},
                   .end = {.fire = end_step, .user = batch},
                   .rng = rng_mix((uint64_t)engine->options->seed)};
  engine->wake_scheduler = wake;
  engine->scheduler = batch;
}
