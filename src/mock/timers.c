#include "mock/timers.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

/* An overloaded mock must still accept connections and notice those that closed. */
enum { MAX_FIRED_PER_TURN = 256 };

static void on_expiry(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)loop, (void)events;
  Timers *timers = watcher->data;
  timers->set_for_ns = -1; /* Setting the timerfd again clears it, which saves a read. */
  int64_t now_ns = clock_now_ns();
  for (int fired = 0; fired < MAX_FIRED_PER_TURN; fired++) {
    Timer *timer = (Timer *)heap_top(&timers->heap);
    if (!timer || timer->node.key > now_ns) break;
    timers_cancel(timers, timer);
    timer->fire(timer->user);
  }
}

static void on_before_wait(struct ev_loop *loop, ev_prepare *watcher, int events) {
  (void)loop, (void)events;
  Timers *timers = watcher->data;
  const HeapNode *first = heap_top(&timers->heap);
  int64_t due_ns = first ? first->key : 0;
  if (due_ns == timers->set_for_ns) return;
  struct itimerspec when = {.it_value = clock_timespec(due_ns)};
  timerfd_settime(timers->expiry.fd, TFD_TIMER_ABSTIME, &when, NULL);
  timers->set_for_ns = due_ns;
}

bool timers_init(Timers *timers, struct ev_loop *loop) {
  *timers = (Timers){0};
  int fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  if (fd < 0) return false;
  ev_io_init(&timers->expiry, on_expiry, fd, EV_READ);
  ev_prepare_init(&timers->before_wait, on_before_wait);
  timers->expiry.data = timers->before_wait.data = timers;
  ev_io_start(loop, &timers->expiry);
  ev_prepare_start(loop, &timers->before_wait);
  return true;
}

void timers_set(Timers *timers, Timer *timer, int64_t due_ns) {
  timers_cancel(timers, timer);
  timer->node.key = due_ns;
  heap_push(&timers->heap, &timer->node);
}

void timers_cancel(Timers *timers, Timer *timer) {
  heap_remove(&timers->heap, &timer->node);
}

void timers_free(Timers *timers, struct ev_loop *loop) {
  ev_io_stop(loop, &timers->expiry);
  ev_prepare_stop(loop, &timers->before_wait);
  close(timers->expiry.fd);
  heap_free(&timers->heap);
}
