/* What all sockets of the wire thread share: libev, the stamps, and each turn's time for TLS
 * handshakes. A handshake takes milliseconds of CPU, so a hundred in one turn would starve the
 * reads. */
#pragma once

#include <ev.h>

#include "wire/stamps.h"

typedef struct {
  struct ev_loop *ev;
  Stamps stamps;
  unsigned handshake_turn;     /* the last turn with a step of a handshake */
  int64_t handshakes_until_ns; /* when that turn's time for them is up */
  bool handshakes_wait;        /* one was put off in that turn */
} Loop;

/* How long we have kept one handshake waiting, which is the client's lag. */
typedef struct {
  int64_t since_ns, total_ns;
} HandshakeWait;

/* Ask before each step. A socket that is put off stays ready, so the next turn brings it up. */
bool loop_puts_off_handshake(Loop *loop, HandshakeWait *wait);
/* Whether this turn put one off. Opening more connections would only pile them up. */
bool loop_is_behind(const Loop *loop);
