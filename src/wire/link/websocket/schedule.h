/* The messages that a turn has yet to send, in the order of their deadlines. Zeroed memory is an
 * empty schedule. */
#pragma once

#include "base/heap.h"
#include "wire/wire.h"

typedef struct {
  Heap batches;
  void *spent; /* holds the bytes of the message that was taken last */
} Schedule;

typedef struct {
  BlMessage head;
  const char *bytes; /* valid until the next call */
  int64_t due_ns;
} Message;

/* Adds a job's messages, whose times count from `from_ns`. Unless they are copied, the job must
 * outlive them. */
void schedule_add(Schedule *schedule, const BlRequest *request, int64_t from_ns, bool copy);
/* INT64_MAX if it is empty. */
int64_t schedule_next_ns(const Schedule *schedule);
/* False if none is due. */
bool schedule_take(Schedule *schedule, int64_t now_ns, Message *message);
void schedule_clear(Schedule *schedule);
