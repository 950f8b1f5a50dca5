/* Our own link: HTTP/1.1 straight to a server, which is how most load reaches one. It takes one
 * system call to read a frame with its stamp; libcurl costs several times as much. */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/json_text.h"
#include "base/prefetch.h"
#include "wire/link/connection.h"
#include "wire/link/loss.h"
#include "wire/link/response.h"

typedef struct {
  Route route;
  Pool pool;
  Buffer head; /* of the request that is being written */
} Http1Route;

/* A connection, and the request that it carries now. */
typedef struct {
  Connection connection;
  Response response;
  enum { WRITING, LEAVING /* all is with the kernel */, SENT, REFUSED } request;
  size_t written;
  bool answered;
  LossWatch loss;
} Http1;

static void format_head(Buffer *head, const BlRequest *request) {
  const char *parts[] = {request->method, " ", request->path, " HTTP/1.1\r\n", request->headers};
  head->size = 0;
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) buffer_append_text(head, parts[i]);
  if (request->body_size || strcmp(request->method, "GET") != 0) {
    char digits[32];
    buffer_append_text(head, "Content-Length: ");
    buffer_append(head, digits, bl_json_number(digits, (double)request->body_size));
    buffer_append_text(head, "\r\n");
  }
  buffer_append_text(head, "\r\n");
}

static void on_failed(Connection *connection) {
  const Socket *socket = &connection->socket;
  transfer_fail(((Http1 *)connection)->response.transfer, socket->cause, socket->message);
}

/* The connection has gone, and no byte of a reply came. */
static void lose_connection(Http1 *http, SocketStatus status) {
  Connection *connection = &http->connection;
  Transfer *transfer = http->response.transfer;
  if (connection->reused) {
    if (!http->written) transfer->progress.attempt_ns = clock_now_ns();
    loss_settle(&http->loss, transfer, connection_detach(connection));
  } else if (status == SOCKET_FAILED && connection->socket.cause != CAUSE_CLOSED) {
    on_failed(connection);
  } else {
    bool taken = http->written && loss_judge(transfer, connection->socket.descriptor) != LOSS_DEAD;
    transfer_fail(transfer, taken ? CAUSE_DROPPED : CAUSE_CLOSED, "");
  }
}

/* The kernel takes megabytes at once, however slowly they leave. With a low-water mark of 1, the
 * socket is writable only when none is left. */
static void follow_upload(Http1 *http) {
  int descriptor = http->connection.socket.descriptor, unsent = 0;
  if (http->written > SMALL_REQUEST_BYTES) ioctl(descriptor, SIOCOUTQNSD, &unsent);
  if (unsent || http->request == LEAVING) {
    setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){unsent > 0}, sizeof(int));
  }
  http->request = unsent ? LEAVING : SENT;
  connection_await_room(&http->connection, unsent);
  if (unsent) return;
  Transfer *transfer = http->response.transfer;
  transfer_mark_uploaded(transfer);
  /* Only a request on a reused connection is ever resent. */
  if (http->connection.reused)
    loss_release_body(&http->loss, transfer, descriptor);
  else
    transfers_release_body(transfer->transfers, transfer->job);
}

static void write_request(Http1 *http) {
  Connection *connection = &http->connection;
  Transfer *transfer = http->response.transfer;
  const BlRequest *request = &transfer->job->request;
  Buffer *head = &((Http1Route *)transfer->route)->head;
  format_head(head, request);
  size_t had = http->written, of_head = had < head->size ? had : head->size,
         of_body = had - of_head;
  struct iovec parts[] = {{head->data + of_head, head->size - of_head},
                          {(char *)request->body + of_body, request->body_size - of_body}};
  int64_t before_ns = clock_now_ns();
  SocketStatus status =
      connection->pool->functions->write(&connection->socket, parts, &http->written);
  if (http->written && !had) {
    bool first = !transfer->progress.end.sent;
    /* That part of connecting was our own lag. */
    if (first && !connection->reused) transfer->progress.started_ns += connection->wait.total_ns;
    transfer_mark_sent(transfer, before_ns);
    if (first) transfer_confirm_sent(transfer, clock_now_ns());
  }
  if (status == SOCKET_OK) {
    follow_upload(http);
  } else {
    /* A server may refuse a request before its end, and then its answer is still there to read. */
    if (status == SOCKET_FAILED || status == SOCKET_ENDED) http->request = REFUSED;
    connection_await_room(connection, status == SOCKET_WANTS_WRITE);
  }
}

static void on_writable(Connection *connection) {
  Http1 *http = (Http1 *)connection;
  if (http->request == WRITING)
    write_request(http);
  else if (http->request == LEAVING)
    follow_upload(http);
}

static void on_readable(Connection *connection) {
  static _Thread_local char bytes[SOCKET_READ_BYTES];
  Http1 *http = (Http1 *)connection;
  Response *response = &http->response;
  Transfer *transfer = connection->watcher.data;
  /* Both have left the cache since the last frame, and can come back at the same time. */
  prefetch(http, sizeof *http);
  prefetch(transfer, offsetof(Transfer, message));
  Stamps *stamps = connection->socket.stamps;
  size_t size;
  SocketStatus status = connection->pool->functions->read(&connection->socket, bytes, &size);
  bool gone = status == SOCKET_ENDED || status == SOCKET_FAILED;
  http->answered |= size > 0;
  if (!gone) on_writable(connection);
  response_feed(response, bytes, size);
  if (status == SOCKET_ENDED) response_feed_end(response);
  if (response->complete) transfer_complete(transfer);
  bool over = response->complete || transfer->progress.decided || (gone && http->answered);
  if (over && !response->complete) transfer_decide(transfer, CAUSE_CUT_SHORT, "%s", "");
  /* The connection may be freed with the transfer, so its stamps are settled first. */
  int64_t end_ns = over ? stamps_arrival(stamps, transfer->progress.last_byte_ns) : 0;
  stamps_settle(stamps);
  if (over)
    transfer_finish_at(transfer, end_ns);
  else if (gone)
    lose_connection(http, status);
}

static void start(Transfer *transfer) {
  Pool *pool = &((Http1Route *)transfer->route)->pool;
  /* A resend takes a new connection, since the other idle ones may be as dead. */
  Http1 *http = transfer->carrier = pool_take(pool, transfer->progress.attempt_ns);
  response_init(&http->response, transfer);
  http->connection.watcher.data = transfer;
  http->request = WRITING;
  http->written = 0;
  http->answered = false;
  if (http->connection.reused) {
    write_request(http);
  } else {
    if (!transfer->progress.end.sent) transfer->progress.end.connected = true;
    connection_open(&http->connection);
  }
}

static void stop(Transfer *transfer) {
  Http1 *http = transfer->carrier;
  loss_cancel(&http->loss);
  pool_give_back(&http->connection,
                 http->response.complete && http->response.keep_alive && http->request == SENT);
}

static void close_route(Route *base) {
  Http1Route *route = (Http1Route *)base;
  pool_free(&route->pool);
  buffer_free(&route->head);
  free(route);
}

Route *http1_open_route(Loop *loop, const BlRoute *settings) {
  static const Link LINK = {.start = start, .stop = stop, .close = close_route};
  static const Protocol PROTOCOL = {sizeof(Http1), on_writable, on_readable, on_failed};
  Http1Route *route = xcalloc(1, sizeof *route);
  route->route = (Route){&LINK, loop};
  pool_init(&route->pool, loop, settings, &PROTOCOL);
  return &route->route;
}
