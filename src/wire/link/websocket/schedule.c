#include "wire/link/websocket/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* The messages of one job, which the script has sorted. */
typedef struct {
  HeapNode node; /* the deadline of `next` */
  int64_t from_ns;
  const char *next, *end;
  char copy[];
} Batch;

static BlMessage head_of_next(const Batch *batch) {
  BlMessage head;
  memcpy(&head, batch->next, sizeof head);
  return head;
}

static void push(Schedule *schedule, Batch *batch) {
  batch->node.key = batch->from_ns + (int64_t)(head_of_next(batch).at_s * 1e9);
  heap_push(&schedule->batches, &batch->node);
}

void schedule_add(Schedule *schedule, const BlRequest *request, int64_t from_ns, bool copy) {
  size_t size = request->body_size;
  if (!size) return;
  Batch *batch = xmalloc(sizeof *batch + (copy ? size : 0));
  *batch = (Batch){.from_ns = from_ns};
  batch->next = copy ? memcpy(batch->copy, request->body, size) : request->body;
  batch->end = batch->next + size;
  push(schedule, batch);
}

int64_t schedule_next_ns(const Schedule *schedule) {
  const HeapNode *first = heap_top(&schedule->batches);
  return first ? first->key : INT64_MAX;
}

bool schedule_take(Schedule *schedule, int64_t now_ns, Message *message) {
  free(schedule->spent);
  schedule->spent = NULL;
  Batch *batch = (Batch *)heap_top(&schedule->batches);
  if (!batch || batch->node.key > now_ns) return false;
  heap_remove(&schedule->batches, &batch->node);
  *message = (Message){head_of_next(batch), batch->next + sizeof(BlMessage), batch->node.key};
  batch->next = message->bytes + message->head.size;
  if (batch->next < batch->end) {
    push(schedule, batch);
  } else {
    schedule->spent = batch;
  }
  return true;
}

void schedule_clear(Schedule *schedule) {
  for (size_t i = 1; i <= schedule->batches.count; i++) free(schedule->batches.nodes[i]);
  free(schedule->spent);
  heap_free(&schedule->batches);
  *schedule = (Schedule){0};
}
