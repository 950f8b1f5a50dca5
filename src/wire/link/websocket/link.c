/* The WebSocket link. A transfer is one turn: it sends its messages at their times, and takes what
 * comes until the script ends it. The script numbers the channels, and releases each. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/openssl.h"
#include "base/priority.h"
#include "wire/link/websocket/channel.h"

/* Messages fall due all the time. On a shared core, a wire that has had its share must wait for the
 * end of the script's slice, which is otherwise some milliseconds long. */
enum { WIRE_SLICE_US = 100, SCRIPT_SLICE_US = 150 };

typedef struct {
  Route route;
  Pool pool;
  Channel **numbered;
  int capacity;
  LIST_HEAD(, Channel) all; /* the released ones too */
} WebSocketRoute;

static Channel **place_of(WebSocketRoute *route, int number) {
  if (number >= route->capacity) {
    int had = route->capacity;
    route->capacity = 2 * number + 1;
    route->numbered = xrealloc(route->numbered, route->capacity * sizeof(Channel *));
    memset(route->numbered + had, 0, (route->capacity - had) * sizeof(Channel *));
  }
  return &route->numbered[number];
}

static void start(Transfer *transfer) {
  WebSocketRoute *route = (WebSocketRoute *)transfer->route;
  if (!route->capacity) priority_ask_short_slices(WIRE_SLICE_US);
  Channel **place = place_of(route, transfer->job->spec.channel);
  if (!*place) {
    *place = (Channel *)pool_take(&route->pool, true);
    LIST_INSERT_HEAD(&route->all, *place, all);
  }
  transfer->carrier = *place;
  channel_begin_turn(*place, transfer);
}

static void stop(Transfer *transfer) {
  channel_end_turn(transfer->carrier);
}

static void send_due(Transfer *transfer) {
  channel_send(transfer->carrier);
}

/* The turn that the job was meant for may have ended while the job was on its way. */
static void follow_up(Route *base, const Job *job) {
  Channel **place = place_of((WebSocketRoute *)base, job->spec.channel), *channel = *place;
  if (!channel) return;
  Transfer *transfer = channel->transfer;
  if (transfer && job->spec.kind == BL_JOB_SEND) {
    schedule_add(&channel->schedule, &job->request, job->due_ns, true);
    channel_send(channel);
    transfer->transfers->on_sent(transfer->transfers->user, transfer->job);
  } else if (transfer) {
    transfer_finish_at(transfer, job->due_ns);
  }
  if (job->spec.kind == BL_JOB_DISCONNECT) {
    *place = NULL;
    channel_release(channel);
  }
}

static void close_route(Route *base) {
  WebSocketRoute *route = (WebSocketRoute *)base;
  for (Channel *channel = LIST_FIRST(&route->all), *next; channel; channel = next) {
    next = LIST_NEXT(channel, all);
    channel_free(channel);
  }
  pool_free(&route->pool);
  free(route->numbered);
  free(route);
}

Route *websocket_open_route(Loop *loop, const BlRoute *settings) {
  static const Link LINK = {start, stop, close_route, send_due, follow_up};
  priority_ask_short_slices(SCRIPT_SLICE_US);
  openssl(); /* for the upgrade, which must not wait for it to load */
  WebSocketRoute *route = xcalloc(1, sizeof *route);
  route->route = (Route){&LINK, loop};
  pool_init(&route->pool, loop, settings, &WEBSOCKET_PROTOCOL);
  return &route->route;
}
