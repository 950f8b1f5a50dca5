/* Events on their way from the wire thread to the script thread, in blocks that go round. */
#pragma once

#include "wire/job.h"

typedef struct Block Block;

typedef struct {
  Mailbox full, empty;
  atomic_size_t queued_bytes;
  atomic_bool reader_asleep;
  int wake_descriptor;
  /* The wire thread's. */
  Letter *newest, *oldest, *spare;
  /* The script thread's. */
  Letter *unread;
  Block *reading;
} Outbox;

bool outbox_init(Outbox *outbox);
void outbox_free(Outbox *outbox);

/* On the wire thread. An event stays in place, and may be changed, until the next publish. */
BlEvent *outbox_add(Outbox *outbox, BlEventKind kind, int id, int64_t time_ns, size_t bytes);
/* Hands a finished job back to be freed, which keeps the two threads out of one malloc lock. */
void outbox_retire(Outbox *outbox, Job *job);
void outbox_publish(Outbox *outbox);

/* On the script thread. */
void outbox_wait(Outbox *outbox, int64_t timeout_ns);
const char *outbox_read(Outbox *outbox, int *size);
