/* The wire thread's loop: deadlines, slots and the heartbeat. It runs no Lua, and touches neither
 * the disk nor the terminal. */
#pragma once

#include "wire/gate.h"
#include "wire/transfer.h"

/* The longest that the loop goes without looking at its sockets, which bounds the error of merged
 * frames' stamps: while frames do merge, while they are calm (wire/naps.h), and with nothing in
 * flight. libev may round each up by a millisecond. */
#define HEARTBEAT_NS INT64_C(4000000)
#define CALM_HEARTBEAT_NS INT64_C(8000000)
#define IDLE_HEARTBEAT_NS INT64_C(32000000)

/* What the script thread may read at any time. */
typedef struct {
  _Atomic int64_t longest_gap_ns, stalled_ns, held_ns, started;
  _Atomic int64_t *taken;      /* by gate */
  _Atomic int64_t *body_bytes; /* by gate, from BL_NO_GATE */
  atomic_int in_flight, waiting;
} Gauges;

typedef struct {
  Mailbox inbox;
  Outbox outbox;
  Gauges gauges;
  atomic_bool stopping;
  Loop loop;
  ev_async wake;
  /* The rest is the wire thread's alone. */
  Transfers transfers;
  Gate *gates;
  int gate_count, in_flight, max_in_flight;
  Heap timers;
  JobQueue starting;
  ev_io timer;
  ev_timer heartbeat;
  int64_t armed_ns; /* 0 once the timer has fired */
  int64_t beat_due_ns, batch_ns, poll_ns, woken_ns, turn_ns;
  int64_t held_since_ns; /* 0 unless requests wait for the script to catch up */
  bool urgent, idle, needs_requests, interrupted;
} Reactor;

/* False, with errno set, if descriptors have run out. Free it either way. */
bool reactor_init(Reactor *reactor, int gates, int max_in_flight);
/* Waits for a socket, a job or a deadline, and sees to it. */
void reactor_turn(Reactor *reactor);
/* Returns once `stopping` is set, with every job handed back. */
void reactor_run(Reactor *reactor);
void reactor_free(Reactor *reactor);
