/* libcurl on libev. A lane is one multi handle with its own connections: libcurl searches those
 * one by one for every request, so many short lanes cost less than a long one. */
#pragma once

#include <ev.h>

#include "wire/connection.h"
#include "wire/stamps.h"

typedef struct Lane Lane;
typedef struct Socket Socket;

typedef struct {
  struct ev_loop *loop;
  Stamps stamps;
  Lane *first;
  Socket **sockets; /* by descriptor */
  size_t socket_capacity;
  Socket *serving;             /* the one for which libcurl is being called */
  unsigned handshake_turn;     /* the loop's last turn with a step of a TLS handshake */
  int64_t handshakes_until_ns; /* when that turn's time for them is up */
  bool handshakes_wait;        /* one was put off in that turn */
  void *user;
  void (*on_done)(void *user, CURL *easy, CURLcode result);
  void (*after_call)(void *user); /* libcurl has returned, and written what it had to */
} Lanes;

/* NULL if libcurl cannot make one. */
Lane *lanes_add(Lanes *lanes, int transfers);
void lanes_free(Lanes *lanes);
/* Makes a socket whose reads are stamped. */
int lanes_open_socket(Lanes *lanes, const struct curl_sockaddr *address, bool encrypted);
/* As CURLOPT_CLOSESOCKETFUNCTION, with the Lanes as its data. */
int lanes_close_socket(void *lanes, curl_socket_t descriptor);

/* Whether this turn had to put off a handshake. Opening more connections would pile them up, and
 * libcurl works through the whole pile in one call once they are 200 ms old. */
bool lanes_are_behind(const Lanes *lanes);
/* Call it from a callback that shows a connection to be ready. Returns how long we kept its
 * handshake waiting. */
int64_t lanes_end_handshake(Lanes *lanes);

/* Starts a transfer now. On a warm connection its request is written before this returns. */
bool lane_start(Lane *lane, CURL *easy);
void lane_stop(Lane *lane, CURL *easy);
