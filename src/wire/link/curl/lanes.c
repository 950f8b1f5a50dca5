#include "wire/link/curl/lanes.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "wire/link/socket.h"

/* A multiplexed connection hands over one stream's data a call, and asks to be called again. */
enum { MAX_FOLLOW_UPS = 256 };

/* libcurl calls a byte sent once the kernel has it, so the kernel is let hold few that are not. */
enum { MAX_UNSENT_BYTES = 65536 };

struct Lane {
  Lanes *lanes;
  Lane *next;
  CURLM *multi;
  ev_timer timer;
  bool call_again;
};

struct LaneSocket {
  ev_io watcher;
  Lane *lane;
  bool ours;    /* a connection, not one of libcurl's own pipes */
  bool watched; /* libev knows this very socket, so watching it again needs no system call */
  bool in_handshake;
  HandshakeWait wait;
  SocketStamps stamps;
};

static void collect_done(Lane *lane) {
  int queued;
  for (const CURLMsg *message; (message = libcurl.curl_multi_info_read(lane->multi, &queued));) {
    lane->lanes->on_done(message->easy_handle, message->data.result);
  }
}

int lanes_take_closed(Lanes *lanes) {
  int descriptor = lanes->closed;
  lanes->closed = -1;
  return descriptor;
}

void lanes_finish_closing(Lanes *lanes) {
  if (lanes->closed >= 0) close(lanes_take_closed(lanes));
}

static void call_curl(Lane *lane, curl_socket_t descriptor, int events) {
  int running;
  lane->call_again = false;
  libcurl.curl_multi_socket_action(lane->multi, descriptor, events, &running);
  for (int i = 0; lane->call_again && i < MAX_FOLLOW_UPS; i++) {
    lane->call_again = false;
    libcurl.curl_multi_socket_action(lane->multi, CURL_SOCKET_TIMEOUT, 0, &running);
  }
  lane->lanes->after_call(lane->lanes->user);
  collect_done(lane);
  lanes_finish_closing(lane->lanes);
  stamps_settle(&lane->lanes->loop->stamps);
}

int64_t lanes_end_handshake(Lanes *lanes) {
  LaneSocket *socket = lanes->serving;
  if (!socket || !socket->in_handshake) return 0;
  socket->in_handshake = false;
  return socket->wait.total_ns;
}

static void on_socket_ready(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)loop;
  LaneSocket *socket = (LaneSocket *)watcher;
  Lanes *lanes = socket->lane->lanes;
  if (socket->ours && socket->in_handshake && loop_puts_off_handshake(lanes->loop, &socket->wait))
    return;
  if (events & EV_READ && socket->ours)
    stamps_peek(&lanes->loop->stamps, &socket->stamps, watcher->fd);
  lanes->serving = socket;
  call_curl(socket->lane, watcher->fd,
            (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
  lanes->serving = NULL;
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events) {
  (void)loop, (void)events;
  call_curl(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi, long timeout_ms, void *user) {
  (void)multi;
  Lane *lane = user;
  ev_timer_stop(lane->lanes->loop->ev, &lane->timer);
  lane->call_again = timeout_ms == 0;
  if (timeout_ms >= 0) {
    /* libcurl does not ask twice, so a timer that fired early would be its last. */
    ev_now_update(lane->lanes->loop->ev);
    ev_timer_set(&lane->timer, timeout_ms ? (double)(timeout_ms + 1) / 1000 : 0, 0);
    ev_timer_start(lane->lanes->loop->ev, &lane->timer);
  }
  return 0;
}

static LaneSocket *socket_at(Lanes *lanes, int descriptor) {
  size_t had = lanes->socket_capacity;
  if ((size_t)descriptor >= had) {
    lanes->socket_capacity = (size_t)descriptor * 2 + 64;
    lanes->sockets = xrealloc(lanes->sockets, lanes->socket_capacity * sizeof(LaneSocket *));
    memset(lanes->sockets + had, 0, (lanes->socket_capacity - had) * sizeof(LaneSocket *));
  }
  if (!lanes->sockets[descriptor]) {
    lanes->sockets[descriptor] = xcalloc(1, sizeof(LaneSocket));
    ev_init(&lanes->sockets[descriptor]->watcher, on_socket_ready);
  }
  return lanes->sockets[descriptor];
}

static int watch_socket(CURL *easy, curl_socket_t descriptor, int what, void *user, void *unused) {
  (void)easy, (void)unused;
  Lane *lane = user;
  LaneSocket *socket = socket_at(lane->lanes, descriptor);
  ev_io_stop(lane->lanes->loop->ev, &socket->watcher);
  if (what == CURL_POLL_REMOVE) return 0;
  int events = (what & CURL_POLL_IN ? EV_READ : 0) | (what & CURL_POLL_OUT ? EV_WRITE : 0);
  if (socket->watched) {
    ev_io_modify(&socket->watcher, events);
  } else {
    ev_io_set(&socket->watcher, descriptor, events);
  }
  socket->watched = socket->ours;
  socket->lane = lane;
  ev_io_start(lane->lanes->loop->ev, &socket->watcher);
  return 0;
}

int lanes_open_socket(Lanes *lanes, const struct curl_sockaddr *address, bool encrypted) {
  int descriptor = socket_open(address->family, address->socktype, address->protocol);
  if (descriptor < 0) return descriptor;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MAX_UNSENT_BYTES}, sizeof(int));
  LaneSocket *socket = socket_at(lanes, descriptor);
  socket->ours = true;
  socket->in_handshake = encrypted;
  socket->wait = (HandshakeWait){0};
  socket->stamps = (SocketStamps){.by_record = encrypted};
  return descriptor;
}

int lanes_close_socket(void *lanes, curl_socket_t descriptor) {
  LaneSocket *socket = socket_at(lanes, descriptor);
  ev_io_stop(((Lanes *)lanes)->loop->ev, &socket->watcher);
  socket->ours = socket->watched = false;
  if (((Lanes *)lanes)->closed >= 0) return close(descriptor);
  ((Lanes *)lanes)->closed = descriptor;
  return 0;
}

Lane *lanes_add(Lanes *lanes, int transfers) {
  CURLM *multi = libcurl.curl_multi_init();
  if (!multi) return NULL;
  Lane *lane = xmalloc(sizeof *lane);
  *lane = (Lane){.lanes = lanes, .next = lanes->first, .multi = multi};
  lanes->first = lane;
  ev_init(&lane->timer, on_timer);
  lane->timer.data = lane;
  /* By default a lull would close warm connections. */
  libcurl.curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)transfers);
  libcurl.curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
  libcurl.curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, lane);
  libcurl.curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_timer);
  libcurl.curl_multi_setopt(multi, CURLMOPT_TIMERDATA, lane);
  return lane;
}

void lanes_free(Lanes *lanes) {
  while (lanes->first) {
    Lane *lane = lanes->first;
    lanes->first = lane->next;
    libcurl.curl_multi_cleanup(lane->multi);
    ev_timer_stop(lanes->loop->ev, &lane->timer);
    free(lane);
  }
  for (size_t i = 0; i < lanes->socket_capacity; i++) free(lanes->sockets[i]);
  free(lanes->sockets);
  lanes_finish_closing(lanes);
}

bool lane_start(Lane *lane, CURL *easy) {
  if (libcurl.curl_multi_add_handle(lane->multi, easy) != CURLM_OK) return false;
  call_curl(lane, CURL_SOCKET_TIMEOUT, 0);
  return true;
}

void lane_stop(Lane *lane, CURL *easy) {
  libcurl.curl_multi_remove_handle(lane->multi, easy);
  lanes_finish_closing(lane->lanes);
}
