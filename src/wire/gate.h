/* A workload's concurrency slots, and the jobs that wait for one in order of arrival. */
#pragma once

#include "wire/job.h"

typedef struct {
  JobQueue waiting;
  int waiting_count, held;
  int closed_stage; /* jobs up to this stage get no slot */
  int ends;         /* of its requests, since the last batch of events */
  bool aborted;
  int64_t last_ready_ns;
  /* When each slot that now stands empty was freed, oldest first, in a ring. */
  int64_t *freed_ns;
  size_t freed_first, freed_count, freed_capacity;
} Gate;

void gate_init(Gate *gate);
void gate_free(Gate *gate);
void gate_join(Gate *gate, Job *job);
void gate_leave(Gate *gate, Job *job);
/* Gives the first waiting job a slot if one is free. Its `ready_ns` is when it could have had
 * that slot, so a job that came late shows its lag. */
Job *gate_admit(Gate *gate);
void gate_release(Gate *gate, int64_t at_ns);
/* True once the ends have used up a small share of the requests that the script keeps ready. */
bool gate_note_end(Gate *gate);
