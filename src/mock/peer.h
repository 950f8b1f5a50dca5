/* Client connections: requests in, one at a time, and replies out.
 *
 * A connection is freed only from its own event callback, never inside one of these functions, so
 * a caller need not fear that a failed write pulls it away. */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "mock/http.h"
#include "mock/timers.h"

typedef struct Peer Peer;

typedef struct {
  struct ev_loop *loop;
  Timers *timers;
  /* Must lead to peer_end or peer_abort, now or later. */
  void (*on_request)(void *user, Peer *peer, const HttpRequest *request);
  void *user;
  LIST_HEAD(, Peer) open;
} Peers;

typedef struct {
  int status;
  const char *content_type;
  int64_t retry_after_ns; /* sent with 429 and 503 */
} ReplyHead;

/* Takes a connection over after an upgrade. A reply's bytes and its end then go through it. */
typedef struct Tunnel Tunnel;
struct Tunnel {
  void (*take)(Tunnel *tunnel, const char *bytes, size_t size);
  void (*write)(Tunnel *tunnel, const char *bytes, size_t size);
  void (*end_reply)(Tunnel *tunnel);
  void (*free)(Tunnel *tunnel);
};

void peers_adopt(Peers *peers, int fd);
void peers_close_all(Peers *peers);

/* `on_hangup` runs if the connection goes before the present reply has ended. */
void peer_watch(Peer *peer, void (*on_hangup)(void *user), void *user);
/* Ends the present reply as a hang-up would, and keeps the connection. */
void peer_drop_reply(Peer *peer);
/* Returns where the tunnel puts its bytes for peer_flush. */
Buffer *peer_upgrade(Peer *peer, Tunnel *tunnel);
/* From now on the present reply leaves a few bytes at a time. */
void peer_drip(Peer *peer);

/* These three only queue bytes. */
void peer_start_body(Peer *peer, const ReplyHead *head, size_t body_size);
void peer_start_stream(Peer *peer, const char *content_type);
void peer_write(Peer *peer, const char *bytes, size_t size);

void peer_flush(Peer *peer);
/* Bytes that the client has not taken yet. */
size_t peer_backlog(const Peer *peer);
/* Completes the reply and goes on to the next request. */
void peer_end(Peer *peer);
/* Sends what is queued, then closes without completing the reply. */
void peer_abort(Peer *peer, bool reset);
