#include "mock/peer.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "mock/emit.h"

enum {
  READ_BYTES = 64 << 10,
  MAX_PIPELINED_BYTES = 16 << 20,
  DRIP_BYTES = 7, /* a prime, so that the cuts fall all over the frames */
  DRIP_GAP_NS = 1000000,
};

typedef enum {
  STATE_READING,
  STATE_ANSWERING,
  STATE_SENDING_REST, /* the reply has ended, but not all of it has left */
  STATE_CLOSED,
} State;

struct Peer {
  Peers *owner;
  LIST_ENTRY(Peer) link;
  ev_io readable, writable;
  Timer drip;
  HttpReader reader;
  Buffer pipelined, output;
  State state;
  bool chunked, dripping, close_after;
  void (*on_hangup)(void *user);
  void *watcher;
  Tunnel *tunnel;
};

static void destroy(Peer *peer) {
  Peers *owner = peer->owner;
  peer->state = STATE_CLOSED;
  peer_drop_reply(peer);
  if (peer->tunnel) peer->tunnel->free(peer->tunnel);
  ev_io_stop(owner->loop, &peer->readable);
  ev_io_stop(owner->loop, &peer->writable);
  timers_cancel(owner->timers, &peer->drip);
  close(peer->readable.fd);
  LIST_REMOVE(peer, link);
  http_reader_free(&peer->reader);
  buffer_free(&peer->pipelined);
  buffer_free(&peer->output);
  free(peer);
}

/* Leaves the rest to on_readable, where nobody holds the connection. */
static void move_to(Peer *peer, State state) {
  peer->state = state;
  if (state == STATE_CLOSED || peer->pipelined.size) {
    ev_feed_event(peer->owner->loop, &peer->readable, EV_CUSTOM);
  }
}

void peer_flush(Peer *peer) {
  if (peer->state == STATE_CLOSED || timer_armed(&peer->drip)) return;
  Peers *owner = peer->owner;
  Buffer *output = &peer->output;
  size_t size = peer->dripping && output->size > DRIP_BYTES ? DRIP_BYTES : output->size;
  ssize_t sent = size ? send(peer->readable.fd, output->data, size, MSG_NOSIGNAL) : 0;
  if (sent < 0 && errno != EAGAIN && errno != EINTR) {
    move_to(peer, STATE_CLOSED);
    return;
  }
  if (sent > 0) buffer_consume(output, (size_t)sent);

  if (output->size == 0) {
    ev_io_stop(owner->loop, &peer->writable);
    if (peer->state != STATE_SENDING_REST) return;
    peer->dripping = false;
    move_to(peer, peer->close_after ? STATE_CLOSED : STATE_READING);
  } else if (peer->dripping) {
    timers_set(owner->timers, &peer->drip, clock_now_ns() + DRIP_GAP_NS);
  } else {
    ev_io_start(owner->loop, &peer->writable);
  }
}

static void on_drip(void *user) {
  peer_flush(user);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)loop, (void)events;
  peer_flush(watcher->data);
}

static void refuse_bad_http(Peer *peer) {
  Buffer body = {0};
  emit(&body, "{'error':{'message':%s,'type':'bad_http'}}", peer->reader.problem);
  ReplyHead head = {.status = peer->reader.problem_status, .content_type = "application/json"};
  peer->close_after = true;
  peer_start_body(peer, &head, body.size);
  peer_write(peer, body.data, body.size);
  peer_end(peer);
  buffer_free(&body);
}

/* Returns how many bytes it used; the others belong to requests after an unfinished one. */
static size_t take_requests(Peer *peer, const char *bytes, size_t size) {
  size_t taken = 0;
  while (taken < size && peer->state == STATE_READING) {
    size_t used = 0;
    HttpProgress progress = http_reader_feed(&peer->reader, bytes + taken, size - taken, &used);
    taken += used;
    if (progress == HTTP_READ_BAD) {
      refuse_bad_http(peer);
    } else if (progress == HTTP_READ_CONTINUE) {
      buffer_append_text(&peer->output, "HTTP/1.1 100 Continue\r\n\r\n");
      peer_flush(peer);
    } else if (progress == HTTP_READ_READY) {
      const HttpRequest *request = &peer->reader.request;
      peer->state = STATE_ANSWERING;
      peer->close_after = !request->keep_alive;
      peer->owner->on_request(peer->owner->user, peer, request);
    }
  }
  if (!peer->tunnel) return taken;
  if (peer->state == STATE_ANSWERING) peer->tunnel->take(peer->tunnel, bytes + taken, size - taken);
  return size;
}

/* Reading goes on during a reply, since that is how a client's hang-up shows. */
static void read_socket(Peer *peer) {
  char bytes[READ_BYTES];
  ssize_t size = recv(peer->readable.fd, bytes, sizeof bytes, 0);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (size <= 0 || peer->pipelined.size > MAX_PIPELINED_BYTES) {
    peer->state = STATE_CLOSED;
    return;
  }
  size_t taken = peer->pipelined.size ? 0 : take_requests(peer, bytes, (size_t)size);
  if (taken < (size_t)size) buffer_append(&peer->pipelined, bytes + taken, (size_t)size - taken);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)loop;
  Peer *peer = watcher->data;
  Buffer *pipelined = &peer->pipelined;
  if (events & EV_READ) read_socket(peer);
  if (pipelined->size) {
    buffer_consume(pipelined, take_requests(peer, pipelined->data, pipelined->size));
  }
  if (peer->state == STATE_CLOSED) destroy(peer);
}

void peers_adopt(Peers *peers, int fd) {
  Peer *peer = xcalloc(1, sizeof *peer);
  peer->owner = peers;
  peer->drip = (Timer){.fire = on_drip, .user = peer};
  http_reader_init(&peer->reader);
  ev_io_init(&peer->readable, on_readable, fd, EV_READ);
  ev_io_init(&peer->writable, on_writable, fd, EV_WRITE);
  peer->readable.data = peer->writable.data = peer;
  ev_io_start(peers->loop, &peer->readable);
  LIST_INSERT_HEAD(&peers->open, peer, link);
}

void peers_close_all(Peers *peers) {
  Peer *next = LIST_FIRST(&peers->open);
  while (next) {
    Peer *peer = next;
    next = LIST_NEXT(peer, link);
    destroy(peer);
  }
}

void peer_watch(Peer *peer, void (*on_hangup)(void *user), void *user) {
  peer->on_hangup = on_hangup;
  peer->watcher = user;
}

void peer_drop_reply(Peer *peer) {
  if (peer->on_hangup) peer->on_hangup(peer->watcher);
  peer->on_hangup = NULL;
}

Buffer *peer_upgrade(Peer *peer, Tunnel *tunnel) {
  peer->tunnel = tunnel;
  peer->chunked = peer->close_after = false;
  return &peer->output;
}

void peer_drip(Peer *peer) {
  peer->dripping = true;
}

static const char *name_of(int status) {
  switch (status) {
#define REASON(number, name, words)                                                                \
  case number: return #words;
    HTTP_STATUS_MAP(REASON)
  default: return "ERROR";
  }
}

static void start_head(Peer *peer, int status, const char *content_type) {
  /* llhttp has only names such as NOT_FOUND, where servers write "Not Found". */
  char reason[64] = "";
  const char *name = name_of(status);
  for (size_t i = 0; name[i] && i + 1 < sizeof reason; i++) {
    bool stays_capital = i == 0 || name[i - 1] == '_' || status == 200;
    reason[i] = (char)(name[i] == '_' ? ' ' : stays_capital ? name[i] : tolower(name[i]));
  }
  emit(&peer->output, "HTTP/1.1 %d %r\r\nServer: benchlua-mock\r\nContent-Type: %r\r\n%r", status,
       reason, content_type, peer->close_after ? "Connection: close\r\n" : "");
}

void peer_start_body(Peer *peer, const ReplyHead *head, size_t body_size) {
  start_head(peer, head->status, head->content_type);
  if (head->status == 429 || head->status == 503) {
    /* Retry-After holds whole seconds, so OpenAI adds a finer header. */
    emit(&peer->output, "Retry-After: %l\r\nRetry-After-Ms: %l\r\n",
         (head->retry_after_ns + NS_PER_S - 1) / NS_PER_S, head->retry_after_ns / NS_PER_MS);
  }
  emit(&peer->output, "Content-Length: %l\r\n\r\n", (int64_t)body_size);
  peer->chunked = false;
}

void peer_start_stream(Peer *peer, const char *content_type) {
  if (peer->tunnel) return;
  start_head(peer, 200, content_type);
  peer->chunked = peer->reader.request.takes_chunks;
  emit(&peer->output, "Cache-Control: no-cache\r\nX-Accel-Buffering: no\r\n%r\r\n",
       peer->chunked ? "Transfer-Encoding: chunked\r\n" : "");
}

void peer_write(Peer *peer, const char *bytes, size_t size) {
  if (size == 0) return;
  if (peer->tunnel) {
    peer->tunnel->write(peer->tunnel, bytes, size);
    return;
  }
  if (peer->chunked) buffer_printf(&peer->output, "%zx\r\n", size);
  buffer_append(&peer->output, bytes, size);
  if (peer->chunked) buffer_append(&peer->output, "\r\n", 2);
}

size_t peer_backlog(const Peer *peer) {
  return peer->output.size;
}

void peer_end(Peer *peer) {
  peer->on_hangup = NULL;
  if (peer->state == STATE_CLOSED) return;
  if (peer->tunnel && !peer->close_after) {
    peer->tunnel->end_reply(peer->tunnel);
    return;
  }
  if (peer->chunked) buffer_append_text(&peer->output, "0\r\n\r\n");
  peer->state = STATE_SENDING_REST;
  peer_flush(peer);
}

void peer_abort(Peer *peer, bool reset) {
  struct linger linger = {.l_onoff = reset, .l_linger = 0};
  setsockopt(peer->readable.fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
  peer->chunked = false;
  peer->close_after = true;
  peer_end(peer);
}
