/* libcurl on libev. A lane is one multi handle with its own connections: libcurl searches those
 * one by one for every request, so many short lanes cost less than a long one. */
#pragma once

#include "wire/link/curl/libcurl.h"

#include "wire/loop.h"

typedef struct Lane Lane;
typedef struct LaneSocket LaneSocket;

typedef struct {
  Loop *loop;
  Lane *first;
  LaneSocket **sockets; /* by descriptor */
  size_t socket_capacity;
  LaneSocket *serving; /* the one for which libcurl is being called */
  int closed;          /* the first that libcurl let go of in this call, still open; else -1 */
  void *user;
  void (*on_done)(CURL *easy, CURLcode result);
  void (*after_call)(void *user); /* libcurl has returned, and written what it had to */
} Lanes;

/* NULL if libcurl cannot make one. */
Lane *lanes_add(Lanes *lanes, int transfers);
void lanes_free(Lanes *lanes);
/* Makes a socket whose reads are stamped. */
int lanes_open_socket(Lanes *lanes, const struct curl_sockaddr *address, bool encrypted);
/* As CURLOPT_CLOSESOCKETFUNCTION, with the Lanes as its data. */
int lanes_close_socket(void *lanes, curl_socket_t descriptor);

/* The connection that libcurl has just let go of, for the caller to close; -1 if there is none. */
int lanes_take_closed(Lanes *lanes);
void lanes_finish_closing(Lanes *lanes);
/* Call it from a callback that shows a connection to be ready. Returns how long we kept its
 * handshake waiting. */
int64_t lanes_end_handshake(Lanes *lanes);

/* Starts a transfer now. On a warm connection its request is written before this returns. */
bool lane_start(Lane *lane, CURL *easy);
void lane_stop(Lane *lane, CURL *easy);
