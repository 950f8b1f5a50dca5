/* A job on the wire thread. The script thread allocates and frees it. */
#pragma once

#include <sys/queue.h>

#include "base/heap.h"
#include "base/mailbox.h"
#include "wire/wire.h"

typedef struct Transfer Transfer;

/* A large request's body. It is apart from its job, since it goes as soon as it cannot be resent.
 */
typedef struct {
  Letter letter;
  _Atomic int64_t *total_bytes; /* of such bodies, which it is counted in */
  char bytes[];
} Body;

typedef struct Job {
  Letter letter;
  BlJob spec;
  HeapNode timer;         /* its due time, then its next timeout */
  TAILQ_ENTRY(Job) queue; /* at a gate, or about to start */
  int64_t due_ns, ready_ns;
  bool holds_slot;
  Transfer *transfer; /* while in flight */
  BlRequest request;  /* its texts are in `bytes`, but for a large body */
  Body *large_body;
  char bytes[];
} Job;

typedef TAILQ_HEAD(JobQueue, Job) JobQueue;
