/* HTTP/1.1 without TLS or a proxy, which is how most load reaches a server. It takes one system
 * call to send a request and one to read a frame with its stamp; libcurl costs several times as
 * much. */
#include <errno.h>
#include <http_parser.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "wire/link.h"
#include "wire/outcome.h"
#include "wire/request_head.h"
#include "wire/sockets.h"

enum { READ_BYTES = 65536 };

typedef struct {
  Transfer transfer;
  ev_io watcher; /* active while there is a connection */
  SocketStamps stamps;
  http_parser parser;
  size_t written;
  int address, attempts, first_errno;
  bool reused, writing, answered, in_header_name, complete;
} Plain;

static void open_connection(Plain *plain);

static struct ev_loop *loop_of(const Plain *plain) {
  return plain->transfer.transfers->lanes.loop;
}

static void disconnect(Plain *plain) {
  if (!ev_is_active(&plain->watcher)) return;
  ev_io_stop(loop_of(plain), &plain->watcher);
  close(plain->watcher.fd);
}

static void set_writing(Plain *plain, bool writing) {
  plain->writing = writing;
  if (writing == (bool)(plain->watcher.events & EV_WRITE)) return;
  ev_io_stop(loop_of(plain), &plain->watcher);
  ev_io_modify(&plain->watcher, writing ? EV_READ | EV_WRITE : EV_READ);
  ev_io_start(loop_of(plain), &plain->watcher);
}

static void fail(Plain *plain, BlOutcome outcome, const char *message) {
  transfer_decide(&plain->transfer, outcome, message, 0);
  transfer_finish(&plain->transfer);
}

/* The connection has gone, with `number` as the cause or 0 for an orderly close. */
static void lose_connection(Plain *plain, int number) {
  Transfer *transfer = &plain->transfer;
  bool unconnected = !plain->reused && !plain->written;
  char words[MESSAGE_BYTES];
  disconnect(plain);
  /* The likeliest address is tried first, and another may fail only for want of IPv6. */
  if (unconnected && !plain->attempts) plain->first_errno = number;
  if (unconnected) number = plain->first_errno;
  if (plain->answered) {
    fail(plain, BL_END_TRUNCATED, OUTCOME_CUT_SHORT);
  } else if (plain->reused) {
    open_connection(plain); /* the server closed an idle connection just as we took it */
  } else if (unconnected && ++plain->attempts < transfer->route->address_count) {
    plain->address = (plain->address + 1) % transfer->route->address_count;
    open_connection(plain);
  } else if (number) {
    fail(plain, outcome_of_errno(number, words, sizeof words), words);
  } else {
    fail(plain, BL_END_CONNECT, "Empty reply from server");
  }
}

static void write_request(Plain *plain) {
  Transfer *transfer = &plain->transfer;
  Job *job = transfer->job;
  const Buffer *head = request_head(&transfer->route->last_head, job);
  size_t of_head = plain->written < head->size ? plain->written : head->size;
  size_t of_body = plain->written - of_head;
  struct iovec parts[] = {{head->data + of_head, head->size - of_head},
                          {job->bytes + job->head_size + 1 + of_body, job->body_size - of_body}};
  int64_t before_ns = clock_now_ns();
  ssize_t size =
      sendmsg(plain->watcher.fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
  if (size < 0 && errno != EAGAIN) {
    /* A server may refuse a request before its end, and then its answer is still there to read. */
    plain->written ? set_writing(plain, false) : lose_connection(plain, errno);
    return;
  }
  if (size > 0 && !plain->written) {
    bool first = !transfer->progress.end.sent;
    transfer_mark_sent(transfer, before_ns);
    if (first) transfer_confirm_sent(transfer, clock_now_ns());
    if (!plain->reused) transfer->route->address = plain->address;
  }
  plain->written += size > 0 ? size : 0;
  set_writing(plain, plain->written < head->size + job->body_size);
}

static void open_connection(Plain *plain) {
  Transfer *transfer = &plain->transfer;
  const Address *address = &transfer->route->addresses[plain->address];
  plain->reused = false;
  plain->written = 0;
  if (!transfer->progress.end.sent) transfer->progress.end.connected = true;
  int descriptor = sockets_open(address->storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (descriptor < 0) {
    lose_connection(plain, errno);
    return;
  }
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  plain->stamps = (SocketStamps){0};
  ev_io_set(&plain->watcher, descriptor, EV_READ);
  ev_io_start(loop_of(plain), &plain->watcher);
  if (connect(descriptor, (const struct sockaddr *)&address->storage, address->size) &&
      errno != EINPROGRESS) {
    lose_connection(plain, errno);
  } else {
    write_request(plain); /* it waits for the connection as it would for room */
  }
}

static int take_header_part(http_parser *parser, bool is_name, const char *bytes, size_t size) {
  Plain *plain = parser->data;
  if (is_name != plain->in_header_name)
    transfer_take_head(&plain->transfer, is_name ? "\r\n" : ": ", 2);
  plain->in_header_name = is_name;
  return !transfer_take_head(&plain->transfer, bytes, size);
}

static int on_header_name(http_parser *parser, const char *bytes, size_t size) {
  return take_header_part(parser, true, bytes, size);
}

static int on_header_value(http_parser *parser, const char *bytes, size_t size) {
  return take_header_part(parser, false, bytes, size);
}

static int on_head_end(http_parser *parser) {
  Transfer *transfer = parser->data;
  transfer->progress.end.status = (int)parser->status_code;
  transfer->progress.end.http_version = 1;
  transfer_note_arrival(transfer);
  return strncmp(transfer->job->bytes, "HEAD\n", 5) == 0; /* 1: there is no body */
}

static int on_body(http_parser *parser, const char *bytes, size_t size) {
  return !transfer_take_body(parser->data, bytes, size);
}

static int on_message_end(http_parser *parser) {
  Plain *plain = parser->data;
  plain->complete = parser->status_code >= 200; /* a 1xx comes before the real one */
  if (plain->complete) http_parser_pause(parser, 1);
  return 0;
}

static void parse(Plain *plain, const char *bytes, size_t size) {
  static const http_parser_settings CALLBACKS = {.on_header_field = on_header_name,
                                                 .on_header_value = on_header_value,
                                                 .on_headers_complete = on_head_end,
                                                 .on_body = on_body,
                                                 .on_message_complete = on_message_end};
  Transfer *transfer = &plain->transfer;
  size_t used = http_parser_execute(&plain->parser, &CALLBACKS, bytes, size);
  if (plain->complete) {
    if (used < size || plain->writing || !http_should_keep_alive(&plain->parser)) disconnect(plain);
    transfer_complete(transfer);
    transfer_finish(transfer);
  } else if (!size) {
    lose_connection(plain, 0);
  } else if (plain->parser.http_errno == HPE_HEADER_OVERFLOW) {
    transfer_take_head(transfer, NULL, BL_MAX_HEAD_BYTES + 1);
    transfer_finish(transfer);
  } else if (plain->parser.http_errno) {
    fail(plain, BL_END_MALFORMED, "the reply is not valid HTTP/1.1");
  }
}

static void read_reply(Plain *plain) {
  static char bytes[READ_BYTES];
  Stamps *stamps = &plain->transfer.transfers->lanes.stamps;
  ssize_t size = stamps_read(stamps, &plain->stamps, plain->watcher.fd, bytes, sizeof bytes);
  if (size < 0 && errno == EAGAIN) return;
  if (!plain->transfer.job) {
    disconnect(plain); /* nothing may come on an idle connection */
  } else if (size < 0 || (!size && !plain->answered)) {
    lose_connection(plain, size ? errno : 0);
  } else {
    plain->answered = true;
    parse(plain, bytes, size);
  }
  stamps_settle(stamps);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)loop;
  Plain *plain = watcher->data;
  if (events & EV_READ) {
    read_reply(plain);
  } else if (plain->transfer.job && plain->writing) {
    write_request(plain);
  }
}

static Transfer *create(Transfers *transfers, Route *route) {
  (void)transfers, (void)route;
  http_parser_set_max_header_size(BL_MAX_HEAD_BYTES);
  Plain *plain = xcalloc(1, sizeof *plain);
  ev_init(&plain->watcher, on_ready);
  plain->watcher.data = plain->parser.data = plain;
  return &plain->transfer;
}

static void start(Transfer *transfer) {
  Plain *plain = (Plain *)transfer;
  http_parser_init(&plain->parser, HTTP_RESPONSE);
  plain->answered = plain->in_header_name = plain->complete = false;
  plain->reused = ev_is_active(&plain->watcher);
  plain->written = plain->attempts = 0;
  plain->address = transfer->route->address;
  plain->reused ? write_request(plain) : open_connection(plain);
}

static void stop(Transfer *transfer) {
  Plain *plain = (Plain *)transfer;
  if (!plain->complete) disconnect(plain);
}

static void destroy(Transfer *transfer) {
  disconnect((Plain *)transfer);
}

const Link PLAIN_LINK = {create, start, stop, destroy};
