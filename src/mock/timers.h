/* Absolute deadlines on one timerfd. libev's own timers round up to whole milliseconds. */
#pragma once

#include <ev.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/heap.h"

typedef struct {
  HeapNode node; /* first, so that a node is its timer */
  void (*fire)(void *user);
  void *user;
} Timer;

typedef struct {
  Heap heap;
  ev_io expiry;
  ev_prepare before_wait;
  int64_t set_for_ns; /* what the timerfd waits for: 0 for nothing, -1 once it has fired */
} Timers;

/* False, with errno set, when there is no timerfd to be had. */
bool timers_init(Timers *timers, struct ev_loop *loop);
void timers_set(Timers *timers, Timer *timer, int64_t due_ns);
void timers_cancel(Timers *timers, Timer *timer);
static inline bool timer_armed(const Timer *timer) {
  return timer->node.position != 0;
}
void timers_free(Timers *timers, struct ev_loop *loop);
