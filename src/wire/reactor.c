#include "wire/reactor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Opening many connections in one turn would starve the reads. */
static const int64_t START_BUDGET_NS = 500 * NS_PER_US;
static const int64_t STALL_NS = 100 * NS_PER_MS;

/* Back-pressure from a script that is behind: first no request starts, and then no reply is read.
 */
enum { HOLD_AT_UNREAD_BYTES = 32 << 20, PAUSE_AT_UNREAD_BYTES = 128 << 20 };

/* See batch_is_due. */
static const int64_t SHORTEST_BATCH_NS = 4 * NS_PER_MS, USUAL_BATCH_NS = 200 * NS_PER_MS;
enum { BATCH_BYTES = 1 << 20 };

static Gate *gate_of(Reactor *reactor, const Job *job) {
  return job->spec.gate == BL_NO_GATE ? NULL : &reactor->gates[job->spec.gate];
}

/* A transfer's next message may be due sooner. */
static void set_timer(Reactor *reactor, Job *job, int64_t at_ns) {
  int64_t send_ns = job->transfer ? transfer_next_send_ns(job->transfer) : INT64_MAX;
  if (send_ns < at_ns) at_ns = send_ns;
  heap_remove(&reactor->timers, &job->timer);
  job->timer.key = at_ns;
  if (at_ns != INT64_MAX) heap_push(&reactor->timers, &job->timer);
}

static void count_taken(Reactor *reactor, const Job *job) {
  if (job->spec.limit) reactor->gauges.taken[job->spec.gate]++;
}

static void admit_waiting(Reactor *reactor, Gate *gate) {
  for (Job *job; (job = gate_admit(gate));) {
    if (job->spec.kind == BL_JOB_TICKET) {
      outbox_add(&reactor->outbox, BL_EVENT_SLOT, job->spec.id, job->ready_ns, 0);
      reactor->urgent = true;
      count_taken(reactor, job);
      outbox_retire(&reactor->outbox, &job->letter);
    } else {
      TAILQ_INSERT_TAIL(&reactor->starting, job, queue);
    }
  }
}

static void release_slot(Reactor *reactor, Gate *gate, int64_t at_ns) {
  gate_release(gate, at_ns);
  if (!gate->aborted) admit_waiting(reactor, gate);
}

static void retire(Reactor *reactor, Job *job, int64_t end_ns) {
  heap_remove(&reactor->timers, &job->timer);
  reactor->urgent |= job->spec.urgent;
  if (job->holds_slot) release_slot(reactor, gate_of(reactor, job), end_ns);
  transfers_release_body(&reactor->transfers, job);
  outbox_retire(&reactor->outbox, &job->letter);
}

/* Hands back a job that will never be carried out. */
static void drop(Reactor *reactor, Job *job, Cause cause) {
  if (job->spec.kind == BL_JOB_REQUEST || job->spec.kind == BL_JOB_TICKET) {
    count_taken(reactor, job);
    transfer_report_unsent(&reactor->outbox, job, cause);
  }
  retire(reactor, job, clock_now_ns());
}

static void drop_waiting(Reactor *reactor, Gate *gate) {
  for (Job *job = TAILQ_FIRST(&gate->waiting), *next; job; job = next) {
    next = TAILQ_NEXT(job, queue);
    if (gate->aborted || job->spec.stage <= gate->closed_stage) {
      gate_leave(gate, job);
      drop(reactor, job, CAUSE_UNSENT);
    }
  }
  reactor->urgent = true;
}

static void abort_gate(Reactor *reactor, int number) {
  if (number != BL_NO_GATE) {
    reactor->gates[number].aborted = true;
    drop_waiting(reactor, &reactor->gates[number]);
  }
  transfers_abort(&reactor->transfers, number);
  for (Job *job = TAILQ_FIRST(&reactor->starting), *next; job; job = next) {
    next = TAILQ_NEXT(job, queue);
    if (job->spec.gate != number) continue;
    TAILQ_REMOVE(&reactor->starting, job, queue);
    drop(reactor, job, CAUSE_UNSENT);
  }
  Heap timers = reactor->timers;
  reactor->timers = (Heap){0};
  for (HeapNode *node; (node = heap_top(&timers));) {
    Job *job = CONTAINER_OF(node, Job, timer);
    heap_remove(&timers, node);
    if (job->spec.gate == number) {
      drop(reactor, job, CAUSE_UNSENT);
    } else {
      heap_push(&reactor->timers, node);
    }
  }
  heap_free(&timers);
}

static void on_due(Reactor *reactor, Job *job) {
  Gate *gate = gate_of(reactor, job);
  if (!gate || (job->spec.kind == BL_JOB_REQUEST && !job->spec.limit)) {
    TAILQ_INSERT_TAIL(&reactor->starting, job, queue);
  } else if (job->spec.kind == BL_JOB_RELEASE || job->spec.kind == BL_JOB_BLOCK) {
    release_slot(reactor, gate, job->due_ns);
    outbox_retire(&reactor->outbox, &job->letter);
  } else if (job->spec.kind == BL_JOB_CLOSE) {
    gate->closed_stage = job->spec.stage;
    drop_waiting(reactor, gate);
    admit_waiting(reactor, gate);
    outbox_retire(&reactor->outbox, &job->letter);
  } else if (gate->aborted || job->spec.stage <= gate->closed_stage) {
    drop(reactor, job, CAUSE_UNSENT);
  } else {
    gate_join(gate, job);
    admit_waiting(reactor, gate);
  }
}

static void take_new_jobs(Reactor *reactor) {
  for (Letter *letter = mailbox_take(&reactor->inbox), *next; letter; letter = next) {
    next = letter->next;
    Job *job = (Job *)letter;
    Gate *gate = gate_of(reactor, job);
    job->ready_ns = job->due_ns;
    if (job->spec.kind == BL_JOB_ABORT) {
      abort_gate(reactor, job->spec.gate);
      outbox_retire(&reactor->outbox, &job->letter);
    } else if (job->spec.kind >= BL_JOB_SEND) {
      transfers_follow_up(&reactor->transfers, job);
      outbox_retire(&reactor->outbox, &job->letter);
    } else if (gate && gate->aborted) {
      drop(reactor, job, CAUSE_UNSENT);
    } else {
      if (gate && job->spec.kind == BL_JOB_BLOCK) gate->held++;
      set_timer(reactor, job, job->due_ns);
    }
  }
}

/* A timeout counts only up to `read_ns`, by when all that had come was read: a reply that waited
 * through our own stall has not timed out. */
static void run_timers(Reactor *reactor, int64_t now_ns, int64_t read_ns) {
  for (HeapNode *node; (node = heap_top(&reactor->timers)) && node->key <= now_ns;) {
    Job *job = CONTAINER_OF(node, Job, timer);
    if (!job->transfer) {
      heap_remove(&reactor->timers, node);
      on_due(reactor, job);
      continue;
    }
    transfer_send_due(job->transfer, now_ns);
    int64_t deadline_ns = transfer_deadline_ns(job->transfer);
    if (deadline_ns <= read_ns) {
      transfer_expire(job->transfer);
    } else {
      set_timer(reactor, job, deadline_ns > now_ns ? deadline_ns : now_ns + 1);
    }
  }
}

static void on_sent(void *user, Job *job) {
  if (job->spec.cancel_after_s >= 0 || job->spec.channel)
    set_timer(user, job, transfer_deadline_ns(job->transfer));
}

/* What was due before a slot freed comes first, however late we see both: a stage may have ended.
 */
static void catch_up(Reactor *reactor, int64_t until_ns) {
  for (HeapNode *node; (node = heap_top(&reactor->timers)) && node->key <= until_ns;) {
    Job *job = CONTAINER_OF(node, Job, timer);
    if (job->transfer) return;
    heap_remove(&reactor->timers, node);
    on_due(reactor, job);
  }
}

static void on_end(void *user, Job *job, int64_t end_ns) {
  Reactor *reactor = user;
  if (job->spec.gate != BL_NO_GATE) {
    reactor->in_flight--;
    reactor->needs_requests |= gate_note_end(gate_of(reactor, job));
  }
  heap_remove(&reactor->timers, &job->timer);
  if (job->holds_slot) catch_up(reactor, end_ns);
  retire(reactor, job, end_ns);
}

static void hold_for_script(Reactor *reactor, int64_t now_ns) {
  if (reactor->held_since_ns) reactor->gauges.held_ns += now_ns - reactor->held_since_ns;
  bool hold =
      !TAILQ_EMPTY(&reactor->starting) && reactor->outbox.queued_bytes > HOLD_AT_UNREAD_BYTES;
  reactor->held_since_ns = hold ? now_ns : 0;
}

static void start_requests(Reactor *reactor, int64_t now_ns) {
  hold_for_script(reactor, now_ns);
  if (reactor->held_since_ns || loop_is_behind(&reactor->loop)) return;
  for (Job *job; (job = TAILQ_FIRST(&reactor->starting));) {
    TAILQ_REMOVE(&reactor->starting, job, queue);
    if (job->spec.gate != BL_NO_GATE) {
      if (reactor->in_flight >= reactor->max_in_flight) {
        drop(reactor, job, CAUSE_TOO_MANY_IN_FLIGHT);
        continue;
      }
      reactor->in_flight++;
      reactor->gauges.started++;
      count_taken(reactor, job);
    }
    transfer_start(&reactor->transfers, job);
    if (job->transfer) set_timer(reactor, job, transfer_deadline_ns(job->transfer));
    if (clock_now_ns() - now_ns > START_BUDGET_NS) break;
  }
}

/* Replies that are under way go on when no request is started. Left unread, they fill their
 * sockets, and TCP holds back the server. */
static void pause_for_script(Reactor *reactor) {
  while (reactor->outbox.queued_bytes > PAUSE_AT_UNREAD_BYTES && !reactor->stopping) {
    outbox_publish(&reactor->outbox);
    int64_t before_ns = clock_now_ns();
    nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
    reactor->transfers.resumed_ns = clock_now_ns();
    reactor->transfers.paused_ns += reactor->transfers.resumed_ns - before_ns;
    reactor->turn_ns = reactor->transfers.resumed_ns; /* it is no stall */
  }
}

/* Never past a deadline, nor while a request waits for its connection. */
static void nap(const Reactor *reactor) {
  int64_t nap_ns = naps_length_ns(&reactor->transfers.naps, reactor->turn_ns);
  if (!nap_ns || reactor->transfers.unsent || !TAILQ_EMPTY(&reactor->starting)) return;
  int64_t until_ns = reactor->poll_ns + nap_ns;
  if (until_ns > reactor->armed_ns) until_ns = reactor->armed_ns;
  if (until_ns <= clock_now_ns()) return;
  struct timespec until = clock_timespec(until_ns);
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Waking the script costs more than hundreds of events do, so they wait until it is about to wake
 * anyway. It is woken when any one workload needs requests, so no slot waits for it. */
static bool batch_is_due(const Reactor *reactor, int64_t now_ns) {
  int64_t age_ns = now_ns - reactor->batch_ns;
  if (age_ns < SHORTEST_BATCH_NS) return reactor->needs_requests && !reactor->outbox.reader_asleep;
  if (age_ns >= USUAL_BATCH_NS && reactor->outbox.reader_wakes_ns - now_ns < USUAL_BATCH_NS)
    return true;
  return !reactor->transfers.open || reactor->needs_requests ||
         reactor->outbox.queued_bytes > BATCH_BYTES;
}

static void report(Reactor *reactor, int64_t now_ns) {
  int waiting = 0;
  for (int gate = 0; gate < reactor->gate_count; gate++) {
    waiting += reactor->gates[gate].waiting_count;
  }
  reactor->gauges.waiting = waiting;
  reactor->gauges.in_flight = reactor->in_flight;
  if (batch_is_due(reactor, now_ns)) {
    reactor->batch_ns = now_ns;
    reactor->needs_requests = false;
    for (int gate = 0; gate < reactor->gate_count; gate++) reactor->gates[gate].ends = 0;
  } else if (!reactor->urgent && !reactor->transfers.urgent && !reactor->idle) {
    return;
  }
  reactor->urgent = reactor->transfers.urgent = false;
  outbox_publish(&reactor->outbox);
  reactor->idle = !reactor->transfers.open && TAILQ_EMPTY(&reactor->starting);
}

/* Deadlines need a timerfd, since libev rounds its waits up to whole milliseconds. Setting it is
 * costly, so a far deadline is left to a later heartbeat. */
static void arm_timer(Reactor *reactor) {
  const HeapNode *first = heap_top(&reactor->timers);
  bool near = first && first->key < reactor->woken_ns + 2 * IDLE_HEARTBEAT_NS;
  int64_t at_ns = near ? first->key : INT64_MAX;
  if (reactor->armed_ns && reactor->armed_ns <= at_ns) return;
  reactor->armed_ns = at_ns > 0 ? at_ns : 1;
  struct itimerspec setting = {.it_value = clock_timespec(near ? reactor->armed_ns : 0)};
  timerfd_settime(reactor->timer.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

/* It is the timeout of the wait, which costs no system call. */
static void arm_heartbeat(Reactor *reactor, bool waits) {
  bool calm = naps_are_calm(&reactor->transfers.naps, reactor->turn_ns);
  int64_t beat_ns = calm ? CALM_HEARTBEAT_NS : HEARTBEAT_NS;
  if (reactor->idle) beat_ns = IDLE_HEARTBEAT_NS;
  reactor->beat_due_ns = reactor->woken_ns + beat_ns;
  reactor->heartbeat.repeat = waits ? (double)beat_ns / 1e9 : 0;
  ev_timer_again(reactor->loop.ev, &reactor->heartbeat);
}

/* A clock read after the wait proves nothing, as we may have been stopped in between. It takes
 * other proof that the sockets were looked at no earlier than some time. */
static void note_poll(Reactor *reactor, int64_t at_ns) {
  if (at_ns > reactor->poll_ns) reactor->poll_ns = at_ns;
}

static void on_timer(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)watcher, (void)events;
  Reactor *reactor = ev_userdata(loop);
  note_poll(reactor, reactor->armed_ns);
  reactor->armed_ns = 0;
}

/* It comes before all other events. If there are none, the wait has lasted to its timeout, unless
 * the process was stopped. */
static void on_heartbeat(struct ev_loop *loop, ev_timer *timer, int events) {
  (void)timer, (void)events;
  Reactor *reactor = ev_userdata(loop);
  if (!ev_pending_count(loop) && !reactor->interrupted) note_poll(reactor, reactor->beat_due_ns);
}

static void on_wake(struct ev_loop *loop, ev_async *watcher, int events) {
  (void)loop, (void)watcher, (void)events;
}

static void before_poll(struct ev_loop *loop) {
  Reactor *reactor = ev_userdata(loop);
  reactor->loop.stamps.seen_empty_ns = reactor->poll_ns;
  reactor->poll_ns = clock_now_ns();
  errno = 0;
}

static void after_poll(struct ev_loop *loop) {
  Reactor *reactor = ev_userdata(loop);
  reactor->interrupted = errno == EINTR;
  reactor->woken_ns = stamps_sync_clocks(&reactor->loop.stamps);
}

static void note_gap(Reactor *reactor, int64_t gap_ns) {
  if (gap_ns > reactor->gauges.longest_gap_ns) reactor->gauges.longest_gap_ns = gap_ns;
  if (gap_ns > STALL_NS) reactor->gauges.stalled_ns += gap_ns;
}

void reactor_turn(Reactor *reactor) {
  bool has_work = !TAILQ_EMPTY(&reactor->starting) && !reactor->held_since_ns;
  arm_timer(reactor);
  arm_heartbeat(reactor, !has_work);
  /* An idle sleep is no pause, unless it outlasts its timers. */
  if (reactor->idle) reactor->turn_ns = MIN(reactor->armed_ns, reactor->beat_due_ns);
  nap(reactor);
  ev_run(reactor->loop.ev, has_work ? EVRUN_NOWAIT : EVRUN_ONCE);
  note_poll(reactor, reactor->loop.stamps.single_ns); /* a frame that woke the loop */
  take_new_jobs(reactor);
  int64_t now_ns = clock_now_ns();
  run_timers(reactor, now_ns, reactor->poll_ns);
  /* A pause with nothing in flight and nothing due harms no figure. */
  if (reactor->in_flight || reactor->gauges.in_flight || !TAILQ_EMPTY(&reactor->starting)) {
    note_gap(reactor, now_ns - reactor->turn_ns);
  }
  reactor->turn_ns = now_ns;
  start_requests(reactor, now_ns);
  naps_note_turn(&reactor->transfers.naps, now_ns, reactor->in_flight,
                 reactor->loop.stamps.merged_ns);
  report(reactor, now_ns);
}

void reactor_run(Reactor *reactor) {
  while (!reactor->stopping) {
    reactor_turn(reactor);
    pause_for_script(reactor);
  }
  take_new_jobs(reactor);
  for (int gate = BL_NO_GATE; gate < reactor->gate_count; gate++) {
    abort_gate(reactor, gate);
  }
}

bool reactor_init(Reactor *reactor, int gates, int max_in_flight) {
  reactor->gate_count = gates;
  reactor->max_in_flight = max_in_flight;
  reactor->gates = xcalloc(gates, sizeof(Gate));
  reactor->gauges.taken = xcalloc(gates, sizeof *reactor->gauges.taken);
  reactor->gauges.body_bytes = xcalloc(gates + 1, sizeof *reactor->gauges.body_bytes);
  for (int gate = 0; gate < gates; gate++) gate_init(&reactor->gates[gate]);
  TAILQ_INIT(&reactor->starting);
  bool has_outbox = outbox_init(&reactor->outbox);
  int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  ev_io_init(&reactor->timer, on_timer, timer, EV_READ);
  reactor->loop.ev = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_NOTIMERFD);
  if (!has_outbox || timer < 0 || !reactor->loop.ev) return false;

  reactor->woken_ns = stamps_sync_clocks(&reactor->loop.stamps);
  reactor->turn_ns = reactor->poll_ns = reactor->woken_ns;
  ev_now_update(reactor->loop.ev);
  ev_set_userdata(reactor->loop.ev, reactor);
  ev_set_loop_release_cb(reactor->loop.ev, before_poll, after_poll);
  ev_io_start(reactor->loop.ev, &reactor->timer);
  ev_init(&reactor->heartbeat, on_heartbeat);
  ev_set_priority(&reactor->heartbeat, EV_MAXPRI);
  ev_async_init(&reactor->wake, on_wake);
  ev_async_start(reactor->loop.ev, &reactor->wake);
  reactor->transfers = (Transfers){.loop = &reactor->loop,
                                   .outbox = &reactor->outbox,
                                   .user = reactor,
                                   .on_sent = on_sent,
                                   .on_end = on_end};
  return true;
}

void reactor_free(Reactor *reactor) {
  transfers_free(&reactor->transfers);
  if (reactor->loop.ev) ev_loop_destroy(reactor->loop.ev);
  if (reactor->timer.fd >= 0) close(reactor->timer.fd);
  outbox_free(&reactor->outbox);
  for (int gate = 0; gate < reactor->gate_count; gate++) gate_free(&reactor->gates[gate]);
  free(reactor->gates);
  free((void *)reactor->gauges.taken);
  free((void *)reactor->gauges.body_bytes);
  heap_free(&reactor->timers);
  buffer_free(&reactor->loop.stamps.frames);
}
