#include "wire/link/connection.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/heap.h"
#include "wire/link/tls_context.h"

/* An address that has never worked gets this long, and twice as long in each further round. */
static const double PATIENCE_S = 0.3;

void connection_await_room(Connection *connection, bool wanted) {
  ev_io *watcher = &connection->watcher;
  if (wanted == (bool)(watcher->events & EV_WRITE)) return;
  ev_io_stop(connection->pool->loop->ev, watcher);
  ev_io_modify(watcher, wanted ? EV_READ | EV_WRITE : EV_READ);
  ev_io_start(connection->pool->loop->ev, watcher);
}

int connection_detach(Connection *connection) {
  const Pool *pool = connection->pool;
  if (!ev_is_active(&connection->watcher)) return -1;
  ev_io_stop(pool->loop->ev, &connection->watcher);
  ev_timer_stop(pool->loop->ev, &connection->patience);
  if (pool->functions->close) pool->functions->close(&connection->socket);
  return connection->socket.descriptor;
}

static void disconnect(Connection *connection) {
  int descriptor = connection_detach(connection);
  if (descriptor >= 0) close(descriptor);
}

static void try_next_address(Connection *connection) {
  disconnect(connection);
  connection->attempts++;
  connection->address = (connection->address + 1) % connection->pool->address_count;
  connection_open(connection);
}

static void fail_to_connect(Connection *connection, int number) {
  /* The likeliest address is tried first, and another may fail only for want of IPv6. */
  if (!connection->socket.message) socket_fail(&connection->socket, number);
  if (connection->attempts + 1 < connection->pool->address_count) {
    try_next_address(connection);
  } else {
    connection->pool->protocol->on_failed(connection);
  }
}

static void lose_patience(struct ev_loop *loop, ev_timer *timer, int events) {
  (void)loop, (void)events;
  Connection *connection = CONTAINER_OF(timer, Connection, patience);
  if (!ev_is_pending(&connection->watcher)) try_next_address(connection);
}

static void shake_hands(Connection *connection) {
  const Pool *pool = connection->pool;
  SocketStatus status = SOCKET_OK;
  if (pool->functions->handshake) {
    if (loop_puts_off_handshake(pool->loop, &connection->wait)) return;
    status = pool->functions->handshake(&connection->socket);
    stamps_settle(&pool->loop->stamps);
  }
  if (status == SOCKET_OK) {
    connection->state = OPEN;
    pool->protocol->on_writable(connection);
  } else if (status == SOCKET_FAILED) {
    pool->protocol->on_failed(connection);
  } else {
    connection_await_room(connection, status == SOCKET_WANTS_WRITE);
  }
}

/* A second connect() tells how the first has gone. On loopback it is over at once. */
static void continue_connecting(Connection *connection) {
  Pool *pool = connection->pool;
  const struct addrinfo *address = pool->addresses[connection->address].info;
  int descriptor = connection->socket.descriptor, number = EINPROGRESS;
  while (number == EINPROGRESS)
    number = connect(descriptor, address->ai_addr, address->ai_addrlen) ? errno : 0;
  if (number == EALREADY) return;
  if (number) {
    fail_to_connect(connection, number);
    return;
  }
  ev_timer_stop(pool->loop->ev, &connection->patience);
  pool->addresses[connection->address].worked = true;
  if (!pool->spread) pool->next_address = connection->address;
  connection->state = HANDSHAKING;
  shake_hands(connection);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)loop;
  Connection *connection = (Connection *)watcher;
  const Protocol *protocol = connection->pool->protocol;
  switch (connection->state) {
  case CONNECTING: continue_connecting(connection); break;
  case HANDSHAKING: shake_hands(connection); break;
  case OPEN: (events & EV_READ ? protocol->on_readable : protocol->on_writable)(connection); break;
  case IDLE: pool_give_back(connection, false); break; /* only its end may come now */
  }
}

void connection_open(Connection *connection) {
  Pool *pool = connection->pool;
  int family = pool->addresses[connection->address].info->ai_family;
  int descriptor = socket_open(family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (descriptor < 0) {
    fail_to_connect(connection, errno);
    return;
  }
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  connection->socket.descriptor = descriptor;
  ev_io_init(&connection->watcher, on_ready, descriptor, EV_READ | EV_WRITE);
  ev_io_start(pool->loop->ev, &connection->watcher);
  if (pool->address_count > 1 && !pool->addresses[connection->address].worked) {
    int round = connection->attempts / pool->address_count;
    ev_timer_init(&connection->patience, lose_patience, PATIENCE_S * (1 << round), 0);
    ev_timer_start(pool->loop->ev, &connection->patience);
  }
  continue_connecting(connection);
}

/* Its end may have come with the last reply, and not have been read yet. */
static bool is_quiet(const Connection *connection) {
  char byte;
  return recv(connection->socket.descriptor, &byte, 1, MSG_PEEK) < 0 && errno == EAGAIN;
}

Connection *pool_take(Pool *pool, bool fresh) {
  fresh |= pool->spread && pool->size < pool->address_count;
  for (Connection *idle = TAILQ_FIRST(&pool->idle), *next; idle && !fresh; idle = next) {
    next = TAILQ_NEXT(idle, idle);
    if (is_quiet(idle)) {
      TAILQ_REMOVE(&pool->idle, idle, idle);
      idle->state = OPEN;
      idle->reused = true;
      return idle;
    }
    pool_give_back(idle, false);
  }
  Connection *connection = xcalloc(1, pool->protocol->size);
  connection->pool = pool;
  connection->socket = (Socket){.stamps = &pool->loop->stamps, .context = pool->context};
  connection->address = pool->next_address;
  if (pool->spread) pool->next_address = (pool->next_address + 1) % pool->address_count;
  pool->size++;
  return connection;
}

void pool_give_back(Connection *connection, bool keep) {
  Pool *pool = connection->pool;
  if (connection->state == IDLE) TAILQ_REMOVE(&pool->idle, connection, idle);
  connection->state = IDLE;
  if (!keep) {
    disconnect(connection);
    pool->size--;
    free(connection);
  } else if (pool->spread) {
    TAILQ_INSERT_TAIL(&pool->idle, connection, idle); /* each gets its turn */
  } else {
    TAILQ_INSERT_HEAD(&pool->idle, connection, idle); /* the last to finish is the warmest */
  }
}

void pool_init(Pool *pool, Loop *loop, const BlRoute *route, const Protocol *protocol) {
  *pool = (Pool){loop, protocol, route->tls ? &TLS_SOCKET : &TCP_SOCKET, .spread = route->spread};
  if (route->tls) pool->context = tls_context_new(route);
  TAILQ_INIT(&pool->idle);
  char port[16];
  snprintf(port, sizeof port, "%d", route->port);
  struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST};
  for (int i = 0; i < route->address_count; i++) {
    struct addrinfo **info = &pool->addresses[pool->address_count].info;
    pool->address_count += !getaddrinfo(route->addresses[i], port, &wanted, info);
  }
}

void pool_free(Pool *pool) {
  for (Connection *idle = TAILQ_FIRST(&pool->idle), *next; idle; idle = next) {
    next = TAILQ_NEXT(idle, idle);
    pool_give_back(idle, false);
  }
  for (int i = 0; i < pool->address_count; i++) freeaddrinfo(pool->addresses[i].info);
  tls_context_free(pool->context);
}
