/* Continuous batching, for `--step`. Each step gives every running sequence one chunk, and spends
 * the rest of its token budget on prompts. When the KV cache is full, the newest sequence is
 * preempted and later computed again. */
#pragma once

#include "mock/engine.h"
#include "mock/timers.h"

typedef struct {
  Engine *engine;
  Timers *timers;
  Timer begin, end;
  int64_t boundary_ns; /* where one step ends and the next begins */
  uint64_t rng;
} Batch;

/* Takes over the engine's queue. */
void batch_init(Batch *batch, Engine *engine, Timers *timers);
