#include "wire/engine.h"

#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* Opening many connections in one turn would starve the reads. */
static const int64_t START_BUDGET_NS = 500 * NS_PER_US;
static const int64_t STALL_NS = 100 * NS_PER_MS;

static Gate *gate_of(Engine *engine, const Job *job) {
  return job->spec.gate == BL_NO_GATE ? NULL : &engine->gates[job->spec.gate];
}

static void set_timer(Engine *engine, Job *job, int64_t at_ns) {
  heap_remove(&engine->timers, &job->timer);
  job->timer.key = at_ns;
  if (at_ns != INT64_MAX) heap_push(&engine->timers, &job->timer);
}

static void count_taken(Engine *engine, const Job *job) {
  if (job->spec.limit) engine->gauges.taken[job->spec.gate]++;
}

static void admit_waiting(Engine *engine, Gate *gate) {
  for (Job *job; (job = gate_admit(gate));) {
    bool ticket = job->spec.kind == BL_JOB_TICKET;
    if (ticket || job->spec.announce) {
      outbox_add(&engine->outbox, BL_EVENT_SLOT, job->spec.id, job->ready_ns, 0);
      engine->urgent = true;
    }
    if (ticket) {
      count_taken(engine, job);
      outbox_retire(&engine->outbox, job);
    } else {
      TAILQ_INSERT_TAIL(&engine->starting, job, queue);
    }
  }
}

static void release_slot(Engine *engine, Gate *gate, int64_t at_ns) {
  gate_release(gate, at_ns);
  if (!gate->aborted) admit_waiting(engine, gate);
}

static void retire(Engine *engine, Job *job, int64_t end_ns) {
  heap_remove(&engine->timers, &job->timer);
  engine->urgent |= job->spec.urgent;
  if (job->holds_slot) release_slot(engine, gate_of(engine, job), end_ns);
  outbox_retire(&engine->outbox, job);
}

/* Hands back a job that will never be carried out. */
static void drop(Engine *engine, Job *job, BlOutcome outcome) {
  if (job->spec.kind == BL_JOB_REQUEST || job->spec.kind == BL_JOB_TICKET) {
    count_taken(engine, job);
    transfer_report_unsent(&engine->outbox, job, outcome, "");
  }
  retire(engine, job, clock_now_ns());
}

static void drop_waiting(Engine *engine, Gate *gate) {
  for (Job *job = TAILQ_FIRST(&gate->waiting), *next; job; job = next) {
    next = TAILQ_NEXT(job, queue);
    if (gate->aborted || job->spec.stage <= gate->closed_stage) {
      gate_leave(gate, job);
      drop(engine, job, BL_END_DROPPED);
    }
  }
  engine->urgent = true;
}

static void abort_gate(Engine *engine, int number, BlOutcome outcome, const char *message) {
  if (number != BL_NO_GATE) {
    engine->gates[number].aborted = true;
    drop_waiting(engine, &engine->gates[number]);
  }
  transfers_abort(&engine->transfers, number, outcome, message);
  for (Job *job = TAILQ_FIRST(&engine->starting), *next; job; job = next) {
    next = TAILQ_NEXT(job, queue);
    if (job->spec.gate != number) continue;
    TAILQ_REMOVE(&engine->starting, job, queue);
    drop(engine, job, BL_END_DROPPED);
  }
  Heap timers = engine->timers;
  engine->timers = (Heap){0};
  for (HeapNode *node; (node = heap_top(&timers));) {
    Job *job = CONTAINER_OF(node, Job, timer);
    heap_remove(&timers, node);
    if (job->spec.gate == number) {
      drop(engine, job, BL_END_DROPPED);
    } else {
      heap_push(&engine->timers, node);
    }
  }
  heap_free(&timers);
}

static void on_due(Engine *engine, Job *job) {
  Gate *gate = gate_of(engine, job);
  if (!gate || (job->spec.kind == BL_JOB_REQUEST && !job->spec.limit)) {
    TAILQ_INSERT_TAIL(&engine->starting, job, queue);
  } else if (job->spec.kind == BL_JOB_RELEASE || job->spec.kind == BL_JOB_BLOCK) {
    release_slot(engine, gate, job->due_ns);
    outbox_retire(&engine->outbox, job);
  } else if (job->spec.kind == BL_JOB_CLOSE) {
    gate->closed_stage = job->spec.stage;
    drop_waiting(engine, gate);
    admit_waiting(engine, gate);
    outbox_retire(&engine->outbox, job);
  } else if (job->spec.stage <= gate->closed_stage) {
    drop(engine, job, BL_END_DROPPED);
  } else {
    gate_join(gate, job);
    admit_waiting(engine, gate);
  }
}

static void take_new_jobs(Engine *engine) {
  for (Letter *letter = mailbox_take(&engine->inbox), *next; letter; letter = next) {
    next = letter->next;
    Job *job = (Job *)letter;
    Gate *gate = gate_of(engine, job);
    job->ready_ns = job->due_ns;
    if (job->spec.kind == BL_JOB_ABORT) {
      abort_gate(engine, job->spec.gate, BL_END_ABORTED, "");
      outbox_retire(&engine->outbox, job);
    } else if (gate && gate->aborted) {
      drop(engine, job, BL_END_DROPPED);
    } else {
      if (gate && job->spec.kind == BL_JOB_BLOCK) gate->held++;
      set_timer(engine, job, job->due_ns);
    }
  }
}

/* A timeout counts only up to `read_ns`, by when all that had come was read: a reply that waited
 * through our own stall has not timed out. */
static void run_timers(Engine *engine, int64_t now_ns, int64_t read_ns) {
  for (HeapNode *node; (node = heap_top(&engine->timers)) && node->key <= now_ns;) {
    Job *job = CONTAINER_OF(node, Job, timer);
    if (!job->transfer) {
      heap_remove(&engine->timers, node);
      on_due(engine, job);
      continue;
    }
    int64_t deadline_ns = transfer_deadline_ns(job->transfer);
    if (deadline_ns <= read_ns) {
      transfer_expire(job->transfer);
    } else {
      set_timer(engine, job, deadline_ns > now_ns ? deadline_ns : now_ns + 1);
    }
  }
}

static void on_sent(void *user, Job *job) {
  if (job->spec.cancel_after_s >= 0) set_timer(user, job, transfer_deadline_ns(job->transfer));
}

static void on_end(void *user, Job *job, int64_t end_ns) {
  Engine *engine = user;
  if (job->spec.gate != BL_NO_GATE) engine->in_flight--;
  retire(engine, job, end_ns);
}

static void start_requests(Engine *engine, int64_t now_ns) {
  for (Job *job; (job = TAILQ_FIRST(&engine->starting));) {
    TAILQ_REMOVE(&engine->starting, job, queue);
    if (job->spec.gate != BL_NO_GATE) {
      if (engine->in_flight >= engine->max_in_flight) {
        drop(engine, job, BL_END_OVERFLOW);
        continue;
      }
      engine->in_flight++;
      engine->gauges.started++;
      count_taken(engine, job);
    }
    transfer_start(&engine->transfers, job);
    if (job->transfer) set_timer(engine, job, transfer_deadline_ns(job->transfer));
    if (clock_now_ns() - now_ns > START_BUDGET_NS) break;
  }
}

static void end_load_if_unread(Engine *engine) {
  if (engine->outbox.queued_bytes < BL_MAX_QUEUED_EVENT_BYTES || engine->gauges.overflowed) return;
  engine->gauges.overflowed = true;
  for (int gate = 0; gate < engine->gate_count; gate++) {
    abort_gate(engine, gate, BL_END_CLIENT, "the script fell too far behind the replies");
  }
}

/* Events go out in batches, since waking the script costs more than an event does. */
static void report(Engine *engine, int64_t now_ns) {
  bool beat = now_ns >= engine->heartbeat_ns;
  if (!beat && !engine->urgent) return;
  if (beat) engine->heartbeat_ns = now_ns + HEARTBEAT_NS;
  int waiting = 0;
  for (int gate = 0; gate < engine->gate_count; gate++) {
    waiting += engine->gates[gate].waiting_count;
  }
  engine->gauges.waiting = waiting;
  engine->gauges.in_flight = engine->in_flight;
  end_load_if_unread(engine);
  engine->urgent = false;
  outbox_publish(&engine->outbox);
}

/* libev rounds its waits up to whole milliseconds; a timerfd does not. */
static void arm_timer(Engine *engine) {
  const HeapNode *first = heap_top(&engine->timers);
  int64_t at_ns = first && first->key < engine->heartbeat_ns ? first->key : engine->heartbeat_ns;
  if (engine->armed_ns && engine->armed_ns <= at_ns) return;
  engine->armed_ns = at_ns > 0 ? at_ns : 1;
  struct itimerspec setting = {.it_value = clock_timespec(engine->armed_ns)};
  timerfd_settime(engine->timer.fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

static void on_timer(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)watcher, (void)events;
  Engine *engine = ev_userdata(loop);
  /* A clock read after the wait proves nothing, as we may have been stopped in between. That the
   * timer had fired does prove that the sockets were looked at no earlier than this. */
  if (engine->armed_ns > engine->poll_ns) engine->poll_ns = engine->armed_ns;
  engine->armed_ns = 0;
}

static void on_wake(struct ev_loop *loop, ev_async *watcher, int events) {
  (void)loop, (void)watcher, (void)events;
}

static void before_poll(struct ev_loop *loop) {
  Engine *engine = ev_userdata(loop);
  engine->transfers.lanes.stamps.seen_empty_ns = engine->poll_ns;
  engine->poll_ns = clock_now_ns();
}

static void after_poll(struct ev_loop *loop) {
  stamps_sync_clocks(&((Engine *)ev_userdata(loop))->transfers.lanes.stamps);
}

static void note_gap(Engine *engine, int64_t gap_ns) {
  if (gap_ns > engine->gauges.longest_gap_ns) engine->gauges.longest_gap_ns = gap_ns;
  if (gap_ns > STALL_NS) engine->gauges.stalled_ns += gap_ns;
}

void engine_run(Engine *engine) {
  int64_t turn_ns = engine->poll_ns = stamps_sync_clocks(&engine->transfers.lanes.stamps);
  while (!engine->stopping) {
    arm_timer(engine);
    ev_run(engine->loop, TAILQ_EMPTY(&engine->starting) ? EVRUN_ONCE : EVRUN_NOWAIT);
    take_new_jobs(engine);
    int64_t now_ns = clock_now_ns();
    run_timers(engine, now_ns, engine->poll_ns);
    /* A pause with nothing in flight and nothing due harms no figure. */
    if (engine->in_flight || engine->gauges.in_flight || !TAILQ_EMPTY(&engine->starting)) {
      note_gap(engine, now_ns - turn_ns);
    }
    turn_ns = now_ns;
    start_requests(engine, now_ns);
    report(engine, now_ns);
  }
  take_new_jobs(engine);
  for (int gate = BL_NO_GATE; gate < engine->gate_count; gate++) {
    abort_gate(engine, gate, BL_END_ABORTED, "");
  }
}

bool engine_init(Engine *engine, int gates, int max_in_flight) {
  engine->gate_count = gates;
  engine->max_in_flight = max_in_flight;
  engine->gates = xcalloc(gates, sizeof(Gate));
  engine->gauges.taken = xcalloc(gates, sizeof *engine->gauges.taken);
  for (int gate = 0; gate < gates; gate++) gate_init(&engine->gates[gate]);
  TAILQ_INIT(&engine->starting);
  bool has_outbox = outbox_init(&engine->outbox);
  int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  ev_io_init(&engine->timer, on_timer, timer, EV_READ);
  engine->loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV | EVFLAG_NOTIMERFD);
  if (!has_outbox || timer < 0 || !engine->loop) return false;

  ev_set_userdata(engine->loop, engine);
  ev_set_loop_release_cb(engine->loop, before_poll, after_poll);
  ev_io_start(engine->loop, &engine->timer);
  ev_async_init(&engine->wake, on_wake);
  ev_async_start(engine->loop, &engine->wake);
  transfers_init(&engine->transfers, engine->loop, &engine->outbox);
  engine->transfers.user = engine;
  engine->transfers.on_sent = on_sent;
  engine->transfers.on_end = on_end;
  return true;
}

void engine_free(Engine *engine) {
  transfers_free(&engine->transfers);
  if (engine->loop) ev_loop_destroy(engine->loop);
  if (engine->timer.fd >= 0) close(engine->timer.fd);
  outbox_free(&engine->outbox);
  for (int gate = 0; gate < engine->gate_count; gate++) gate_free(&engine->gates[gate]);
  free(engine->gates);
  free((void *)engine->gauges.taken);
  heap_free(&engine->timers);
}
