/* Our own connections to one server: choosing an address, connecting, the handshake, and the idle
 * ones. It knows nothing of what is spoken on them. */
#pragma once

#include <netdb.h>
#include <sys/queue.h>

#include "wire/link/socket.h"
#include "wire/loop.h"

typedef struct Connection Connection;

/* What a connection tells the protocol that holds it. */
typedef struct {
  size_t size; /* of the protocol's state, which starts with a Connection */
  /* It can take bytes: first when it is open, then as connection_await_room asks. */
  void (*on_writable)(Connection *connection);
  void (*on_readable)(Connection *connection);
  /* It could not be opened; its socket says why. */
  void (*on_failed)(Connection *connection);
} Protocol;

typedef struct {
  Loop *loop;
  const Protocol *protocol;
  const SocketFunctions *functions;
  void *context; /* of `functions` */
  struct {
    struct addrinfo *info;
    bool worked;
  } addresses[BL_MAX_ADDRESSES];
  int address_count, next_address;
  int size; /* connections, idle or not */
  bool spread;
  TAILQ_HEAD(, Connection) idle;
} Pool;

struct Connection {
  ev_io watcher; /* active while it has a descriptor; its `data` is the protocol's */
  /* Each read needs these first, and libev has just fetched the watcher's memory. */
  Pool *pool;
  enum { CONNECTING, HANDSHAKING, OPEN, IDLE } state;
  bool reused;
  Socket socket;
  ev_timer patience; /* with an address that has never worked */
  int address, attempts;
  HandshakeWait wait;
  TAILQ_ENTRY(Connection) idle;
};

void pool_init(Pool *pool, Loop *loop, const BlRoute *route, const Protocol *protocol);
/* Every connection must have been given back. */
void pool_free(Pool *pool);
/* An idle connection, which is `reused`; or, also if `fresh`, a zeroed one for connection_open. */
Connection *pool_take(Pool *pool, bool fresh);
/* Keeps it for the next request, or closes and frees it. */
void pool_give_back(Connection *connection, bool keep);

/* The protocol may be called before this returns. */
void connection_open(Connection *connection);
void connection_await_room(Connection *connection, bool wanted);
/* Ends all use of it, and returns its descriptor for the caller to close; -1 if it has none. */
int connection_detach(Connection *connection);
