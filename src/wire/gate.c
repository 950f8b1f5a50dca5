#include "wire/gate.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/prefetch.h"

enum { USUAL_REQUEST_BYTES = 512 };

void gate_init(Gate *gate) {
  *gate = (Gate){0};
  TAILQ_INIT(&gate->waiting);
}

void gate_free(Gate *gate) {
  free(gate->freed_ns);
}

void gate_join(Gate *gate, Job *job) {
  TAILQ_INSERT_TAIL(&gate->waiting, job, queue);
  gate->waiting_count++;
}

void gate_leave(Gate *gate, Job *job) {
  TAILQ_REMOVE(&gate->waiting, job, queue);
  gate->waiting_count--;
}

static int64_t take_oldest_freed(Gate *gate) {
  int64_t freed_ns = gate->freed_ns[gate->freed_first];
  gate->freed_first = (gate->freed_first + 1) % gate->freed_capacity;
  gate->freed_count--;
  return freed_ns;
}

Job *gate_admit(Gate *gate) {
  Job *job = TAILQ_FIRST(&gate->waiting);
  if (!job || gate->held >= job->spec.limit) return NULL;
  gate_leave(gate, job);
  /* The next job has waited so long that it has left the cache. */
  const Job *next = TAILQ_FIRST(&gate->waiting);
  if (next) prefetch(next, sizeof *next + USUAL_REQUEST_BYTES);
  /* With fewer entries than free slots, one slot has never been used. With more, the limit has
   * fallen, and the oldest releases only brought us down to it. */
  size_t free_slots = job->spec.limit - gate->held;
  int64_t ready_ns = job->due_ns > gate->last_ready_ns ? job->due_ns : gate->last_ready_ns;
  while (gate->freed_count >= free_slots) {
    int64_t freed_ns = take_oldest_freed(gate);
    if (freed_ns > ready_ns) ready_ns = freed_ns;
  }
  job->ready_ns = gate->last_ready_ns = ready_ns;
  job->holds_slot = true;
  gate->held++;
  return job;
}

static void grow_ring(Gate *gate) {
  size_t count = gate->freed_count, capacity = count ? count * 2 : 16;
  int64_t *ring = xmalloc(capacity * sizeof *ring);
  for (size_t i = 0; i < count; i++) ring[i] = take_oldest_freed(gate);
  free(gate->freed_ns);
  gate->freed_ns = ring;
  gate->freed_first = 0;
  gate->freed_count = count;
  gate->freed_capacity = capacity;
}

void gate_release(Gate *gate, int64_t at_ns) {
  gate->held--;
  /* A release from before the last admission can delay nothing; this keeps the ring short. */
  while (gate->freed_count && gate->freed_ns[gate->freed_first] <= gate->last_ready_ns) {
    take_oldest_freed(gate);
  }
  if (gate->freed_count == gate->freed_capacity) grow_ring(gate);
  gate->freed_ns[(gate->freed_first + gate->freed_count++) % gate->freed_capacity] = at_ns;
}

bool gate_note_end(Gate *gate) {
  enum { FEWEST_ENDS = 8, READY_PER_END = 8 };
  return ++gate->ends >= FEWEST_ENDS && gate->ends * READY_PER_END >= gate->waiting_count;
}
