#include "wire/wire.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/priority.h"
#include "base/thread.h"
#include "wire/grouping.h"
#include "wire/link/link.h"
#include "wire/link/socket.h"
#include "wire/reactor.h"

/* On a shared core the wire must win. Much more than this, and the script starves instead. */
enum { SCRIPT_NICENESS = 5 };

enum { LARGE_BODY_BYTES = 16384 };

/* Far enough to mean never, near enough for int64 nanoseconds. */
static const double LONGEST_S = 1e9;

struct BlWire {
  Reactor reactor;
  Grouping grouping;
  int64_t origin_ns;
  int route_count;
  bool is_inline;
  Letter *newest, *oldest; /* submitted, not flushed */
};

/* One thread serves every run of the process. A thread made later would inherit the script's
 * lowered priority, which an ordinary user cannot raise again. */
static Worker thread;

static void serve(void *reactor) {
  prctl(PR_SET_TIMERSLACK, 1);
  reactor_run(reactor);
}

static bool ensure_thread(void) {
  if (thread.started) return true;
  /* The kernel stamps packets only while some socket asks for it, and is slow to start again. */
  socket_open(AF_INET, SOCK_DGRAM, 0);
  if (worker_start(&thread, "wire")) priority_lower(SCRIPT_NICENESS);
  return thread.started;
}

BlWire *bl_wire_open(int gates, int max_in_flight, bool is_inline) {
  if (!is_inline) descriptors_reserve(max_in_flight);
  BlWire *wire = xcalloc(1, sizeof *wire);
  if (!reactor_init(&wire->reactor, gates, max_in_flight) || !(is_inline || ensure_thread())) {
    int cause = errno;
    reactor_free(&wire->reactor);
    free(wire);
    errno = cause;
    return NULL;
  }
  wire->origin_ns = clock_now_ns();
  wire->is_inline = is_inline;
  if (!is_inline) worker_begin(&thread, serve, &wire->reactor);
  return wire;
}

void bl_wire_close(BlWire *wire) {
  /* Jobs that were never flushed belong to a load that was called off: none may be sent. */
  for (Letter *letter = wire->newest, *next; letter; letter = next) {
    next = letter->next;
    free(((Job *)letter)->large_body);
    free(letter);
  }
  wire->reactor.stopping = true;
  ev_async_send(wire->reactor.loop.ev, &wire->reactor.wake);
  if (wire->is_inline)
    reactor_run(&wire->reactor);
  else
    worker_await(&thread);
  reactor_free(&wire->reactor);
  grouping_free(&wire->grouping);
  free(wire);
}

int bl_wire_route(BlWire *wire, const BlRoute *route) {
  if (wire->route_count == MAX_ROUTES) return -1;
  wire->reactor.transfers.routes[wire->route_count] =
      (route->websocket ? websocket_open_route
       : route->libcurl ? libcurl_open_route
                        : http1_open_route)(&wire->reactor.loop, route);
  return wire->route_count++;
}

double bl_wire_now(const BlWire *wire) {
  return (double)(clock_now_ns() - wire->origin_ns) / 1e9;
}

void bl_wire_restart_clock(BlWire *wire, double delay_s) {
  wire->origin_ns = clock_now_ns() + (int64_t)(delay_s * 1e9);
}

static double at_most_longest(double seconds) {
  return seconds < LONGEST_S ? seconds : LONGEST_S;
}

static Job *job_with_request(BlRequest request, _Atomic int64_t *body_bytes) {
  Body *body = NULL;
  if (request.body_size > LARGE_BODY_BYTES) {
    body = xmalloc(sizeof *body + request.body_size);
    body->total_bytes = body_bytes;
    *body_bytes += (int64_t)request.body_size;
    request.body = memcpy(body->bytes, request.body, request.body_size);
  }
  const char **texts[] = {&request.method, &request.url, &request.path, &request.headers,
                          &request.body};
  enum { BODY = 4 };
  size_t sizes[BODY + 1] = {[BODY] = body ? 0 : request.body_size}, total = sizes[BODY];
  for (int i = 0; i < BODY; i++) total += sizes[i] = strlen(*texts[i]) + 1;
  Job *job = xmalloc(sizeof *job + total);
  char *end = job->bytes;
  for (int i = 0; i < BODY + !body; end += sizes[i++]) *texts[i] = memcpy(end, *texts[i], sizes[i]);
  *job = (Job){.request = request, .large_body = body};
  return job;
}

void bl_wire_submit(BlWire *wire, const BlJob *job, const BlRequest *request) {
  _Atomic int64_t *body_bytes = &wire->reactor.gauges.body_bytes[job->gate - BL_NO_GATE];
  Job *copy = request ? job_with_request(*request, body_bytes) : xcalloc(1, sizeof *copy);
  copy->letter.next = wire->newest;
  copy->spec = *job;
  copy->spec.timeout_s = at_most_longest(job->timeout_s);
  copy->spec.idle_timeout_s = at_most_longest(job->idle_timeout_s);
  copy->spec.cancel_after_s = at_most_longest(job->cancel_after_s);
  wire->newest = &copy->letter;
  if (!wire->oldest) wire->oldest = &copy->letter;
}

void bl_wire_flush(BlWire *wire) {
  if (!wire->newest) return;
  int64_t earliest_ns = INT64_MAX;
  for (Letter *letter = wire->newest; letter; letter = letter->next) {
    Job *job = (Job *)letter;
    job->due_ns = wire->origin_ns + (int64_t)(at_most_longest(job->spec.due_s) * 1e9);
    if (job->due_ns < earliest_ns) earliest_ns = job->due_ns;
  }
  mailbox_post(&wire->reactor.inbox, wire->newest, wire->oldest);
  wire->newest = wire->oldest = NULL;
  /* The heartbeat collects the rest in time. */
  if (earliest_ns < clock_now_ns() + 2 * IDLE_HEARTBEAT_NS) {
    ev_async_send(wire->reactor.loop.ev, &wire->reactor.wake);
  }
}

double bl_wire_taken(const BlWire *wire, int gate) {
  return (double)wire->reactor.gauges.taken[gate];
}

double bl_wire_body_bytes(const BlWire *wire, int gate) {
  return (double)wire->reactor.gauges.body_bytes[gate - BL_NO_GATE];
}

void bl_wire_wait(BlWire *wire, double timeout_s) {
  if (wire->is_inline)
    reactor_turn(&wire->reactor);
  else if (timeout_s > 0)
    outbox_wait(&wire->reactor.outbox, (int64_t)(at_most_longest(timeout_s) * 1e9));
}

const char *bl_wire_events(BlWire *wire, int *count) {
  int size = 0;
  const char *batch = outbox_read(&wire->reactor.outbox, &size);
  *count = grouping_order(&wire->grouping, batch, size);
  return batch;
}

const int *bl_wire_order(const BlWire *wire) {
  return wire->grouping.order;
}

double bl_wire_event_offset(const BlWire *wire) {
  return -(double)wire->origin_ns / 1e9;
}

void bl_wire_state(BlWire *wire, BlWireState *state, bool reset_gaps) {
  Gauges *gauges = &wire->reactor.gauges;
  clockid_t cpu_clock;
  pthread_getcpuclockid(thread.id, &cpu_clock);
  *state = (BlWireState){.cpu_s = (double)clock_read_ns(cpu_clock) / 1e9,
                         .started = (double)gauges->started,
                         .in_flight = gauges->in_flight,
                         .waiting = gauges->waiting,
                         .held_s = (double)gauges->held_ns / 1e9,
                         .paused_s = (double)wire->reactor.transfers.paused_ns / 1e9};
  if (!reset_gaps) return;
  state->longest_gap_s = (double)atomic_exchange(&gauges->longest_gap_ns, 0) / 1e9;
  state->stalled_s = (double)atomic_exchange(&gauges->stalled_ns, 0) / 1e9;
}
