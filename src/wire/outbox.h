/* Events on their way from the wire thread to the script thread, in blocks that go round. */
#pragma once

#include "wire/job.h"

typedef struct Block Block;

typedef struct {
  Mailbox full, empty, spent;
  atomic_size_t queued_bytes; /* of the blocks that the script has not come to */
  atomic_bool reader_asleep;
  _Atomic int64_t reader_wakes_ns; /* if no events come; 0 while it is awake */
  int wake_descriptor;
  /* The wire thread's. */
  Letter *newest, *oldest, *spare;
  Letter *newest_spent, *oldest_spent;
  /* The script thread's. */
  Letter *unread;
  Block *reading;
} Outbox;

bool outbox_init(Outbox *outbox);
void outbox_free(Outbox *outbox);

/* On the wire thread. An event stays in place, and may be changed, until the next publish. */
BlEvent *outbox_add(Outbox *outbox, BlEventKind kind, int id, int64_t time_ns, size_t bytes);
/* Hands a job or a body back, to be freed after the next publish. That keeps the two threads out of
 * one malloc lock. */
void outbox_retire(Outbox *outbox, Letter *spent);
void outbox_publish(Outbox *outbox);

/* On the script thread. */
void outbox_wait(Outbox *outbox, int64_t timeout_ns);
const char *outbox_read(Outbox *outbox, int *size);
