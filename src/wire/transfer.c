#include "wire/transfer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "frame/framer.h"
#include "wire/outcome.h"

enum {
  TAIL_BYTES = 512,
  ERROR_BODY_BYTES = 65536,
  /* Each lane parses the CA bundle once, on this thread, and HTTP/2 multiplexes within a lane. */
  TRANSFERS_PER_SHARED_LANE = 2048
};

/* What is known of the request under way; zeroed for each. */
typedef struct {
  BlEnd end;
  bool decided; /* `end.outcome` and `error` are ours, whatever libcurl then says */
  bool starting;
  int frames, socket_errno;
  int64_t started_ns, sent_ns, last_byte_ns;
  size_t reply_bytes, tail_size;
} Progress;

struct Transfer {
  Transfers *transfers;
  Route *route;
  Lane *lane;
  CURL *easy;
  Transfer *next, *next_idle, *next_sent;
  Buffer request_head; /* what the handle is set up for; most requests repeat it */
  struct curl_slist *headers;
  Job *job;
  Progress progress;
  Framer framer;
  Buffer head, error_body;
  char tail[TAIL_BYTES], error[CURL_ERROR_SIZE], message[CURL_ERROR_SIZE];
};

static void decide(Transfer *transfer, BlOutcome outcome, const char *format, double amount) {
  if (transfer->progress.decided) return;
  transfer->progress.decided = true;
  transfer->progress.end.outcome = outcome;
  snprintf(transfer->message, sizeof transfer->message, format, amount);
}

static int on_request_ready(void *user, char *peer, char *local, int peer_port, int local_port) {
  (void)peer, (void)local, (void)peer_port, (void)local_port;
  Transfer *transfer = user;
  Progress *progress = &transfer->progress;
  if (progress->end.sent) {
    progress->end.resends++; /* libcurl found a reused connection dead, and tries another */
    return CURL_PREREQFUNC_OK;
  }
  transfer->next_sent = transfer->transfers->just_sent;
  transfer->transfers->just_sent = transfer;
  progress->end.sent = true;
  progress->sent_ns = progress->last_byte_ns = clock_now_ns();
  /* Waiting for a connection, its own or a shared one, is not the client's lag. */
  bool at_once = progress->starting && !progress->end.connected;
  int64_t begun_ns = at_once ? progress->sent_ns : progress->started_ns;
  progress->end.lag_s = (double)(begun_ns - transfer->job->ready_ns) / 1e9;
  progress->end.connect_s = (double)(progress->sent_ns - begun_ns) / 1e9;
  return CURL_PREREQFUNC_OK;
}

/* The first byte left between its stamp and now. */
static void bound_send_errors(void *user) {
  Transfers *transfers = user;
  if (!transfers->just_sent) return;
  int64_t now_ns = clock_now_ns();
  for (Transfer *sent = transfers->just_sent; sent; sent = sent->next_sent) {
    sent->progress.end.send_error_s = (double)(now_ns - sent->progress.sent_ns) / 1e9;
    transfers->on_sent(transfers->user, sent->job);
  }
  transfers->just_sent = NULL;
}

static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address) {
  (void)purpose;
  Transfer *transfer = user;
  int descriptor =
      lanes_open_socket(&transfer->transfers->lanes, address, transfer->route->connection.tls);
  if (descriptor < 0) transfer->progress.socket_errno = errno;
  if (!transfer->progress.end.sent) transfer->progress.end.connected = true;
  return descriptor;
}

static void note_arrival(Transfer *transfer) {
  Progress *progress = &transfer->progress;
  int64_t arrival_ns = stamps_arrival(&transfer->transfers->lanes.stamps, progress->sent_ns);
  if (arrival_ns > progress->last_byte_ns) progress->last_byte_ns = arrival_ns;
}

static size_t on_header(char *line, size_t one, size_t size, void *user) {
  (void)one;
  Transfer *transfer = user;
  if (size > 9 && memcmp(line, "HTTP/", 5) == 0) {
    const char *space = memchr(line, ' ', size);
    transfer->progress.end.status = space ? (int)strtol(space, NULL, 10) : 0;
    transfer->progress.end.http_version = line[5] - '0';
    transfer->transfers->lanes.stamps.pieces++;
    note_arrival(transfer);
  }
  if (transfer->head.size + size > BL_MAX_HEAD_BYTES) {
    decide(transfer, BL_END_MALFORMED, "the response's headers are over the limit of %.0f KiB",
           BL_MAX_HEAD_BYTES / 1024.0);
    return 0;
  }
  buffer_append(&transfer->head, line, size);
  return size;
}

static void on_frame(void *user, const Frame *frame) {
  Transfer *transfer = user;
  Progress *progress = &transfer->progress;
  if (progress->decided) return;
  size_t name_size = frame->name_size < UINT16_MAX ? frame->name_size : UINT16_MAX;
  BlEvent *event = outbox_add(transfer->transfers->outbox, BL_EVENT_FRAME, transfer->job->spec.id,
                              progress->last_byte_ns, name_size + frame->size);
  event->frame_kind = frame->kind;
  event->name_size = name_size;
  event->data_size = (int32_t)frame->size;
  memcpy(mempcpy(event->bytes, frame->name, name_size), frame->data, frame->size);
  stamps_note_frame(&transfer->transfers->lanes.stamps, event, progress->sent_ns);
  if (++progress->frames == transfer->job->spec.cancel_frames) {
    decide(transfer, BL_END_CANCELLED, "hung up after %.0f frames", progress->frames);
  }
}

static void keep_tail(Transfer *transfer, const char *bytes, size_t size) {
  size_t added = size < TAIL_BYTES ? size : TAIL_BYTES, had = transfer->progress.tail_size;
  size_t kept = had + added > TAIL_BYTES ? TAIL_BYTES - added : had;
  memmove(transfer->tail, transfer->tail + had - kept, kept);
  memcpy(transfer->tail + kept, bytes + size - added, added);
  transfer->progress.tail_size = kept + added;
}

static bool is_framed(const Transfer *transfer) {
  return transfer->progress.end.status / 100 == 2 || transfer->job->spec.any_status;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
  (void)one;
  Transfer *transfer = user;
  const BlJob *spec = &transfer->job->spec;
  note_arrival(transfer);
  keep_tail(transfer, bytes, size);
  transfer->progress.reply_bytes += size;
  if ((double)transfer->progress.reply_bytes > spec->max_reply_bytes) {
    decide(transfer, BL_END_MALFORMED,
           "the reply is over the limit of %.6g MiB; raise target.max_reply_bytes",
           spec->max_reply_bytes / 1048576);
  } else if (!is_framed(transfer)) {
    if (transfer->error_body.size < ERROR_BODY_BYTES) {
      buffer_append(&transfer->error_body, bytes, size);
    }
  } else if (!framer_feed(&transfer->framer, bytes, size)) {
    decide(transfer, BL_END_MALFORMED,
           "a frame is over the limit of %.6g MiB; raise target.max_frame_bytes",
           spec->max_frame_bytes / 1048576);
  }
  return transfer->progress.decided ? 0 : size;
}

static void report_end(Outbox *outbox, const Job *job, int64_t end_ns, BlEnd end,
                       const char *const texts[3]) {
  const int32_t sizes[3] = {end.head_size, end.body_size, end.message_size};
  BlEvent *event = outbox_add(outbox, BL_EVENT_END, job->spec.id, end_ns,
                              sizeof end + sizes[0] + sizes[1] + sizes[2]);
  end.ready_s = (double)job->ready_ns / 1e9;
  char *write = mempcpy(event->bytes, &end, sizeof end);
  for (int i = 0; i < 3; i++) {
    if (sizes[i]) write = mempcpy(write, texts[i], sizes[i]);
  }
}

void transfer_report_unsent(Outbox *outbox, const Job *job, BlOutcome outcome,
                            const char *message) {
  BlEnd end = {.outcome = outcome, .message_size = (int32_t)strlen(message)};
  report_end(outbox, job, clock_now_ns(), end, (const char *[]){NULL, NULL, message});
}

static void configure(Transfer *transfer);

/* Older libcurl counts a handle's resends over all its requests, and fails the sixth. llama-server
   causes one with nearly every request, since it closes the connection after a stream. */
static void renew_handle(Transfer *transfer) {
  CURL *fresh = curl_easy_init();
  if (!fresh) return;
  curl_easy_cleanup(transfer->easy);
  transfer->easy = fresh;
  transfer->request_head.size = 0;
  configure(transfer);
}

static void finish(Transfer *transfer, int64_t end_ns) {
  Transfers *transfers = transfer->transfers;
  Job *job = transfer->job;
  BlEnd end = transfer->progress.end;
  bool framed = is_framed(transfer);
  end.sent_s = (double)transfer->progress.sent_ns / 1e9;
  if (!end.sent) end.lag_s = (double)(transfer->progress.started_ns - job->ready_ns) / 1e9;
  end.head_size = (int32_t)transfer->head.size;
  end.body_size = (int32_t)(framed ? transfer->progress.tail_size : transfer->error_body.size);
  end.message_size = (int32_t)strlen(transfer->message);
  const char *body = framed ? transfer->tail : transfer->error_body.data;
  report_end(transfers->outbox, job, end_ns, end,
             (const char *[]){transfer->head.data, body, transfer->message});

  lane_stop(transfer->lane, transfer->easy);
  if (end.resends || (end.sent && !end.status)) renew_handle(transfer);
  framer_free(&transfer->framer);
  buffer_free(&transfer->error_body);
  transfer->job = NULL;
  job->transfer = NULL;
  transfer->next_idle = transfer->route->idle;
  transfer->route->idle = transfer;
  transfers->on_end(transfers->user, job, end_ns);
}

static void on_done(void *user, CURL *easy, CURLcode result) {
  (void)user;
  char *owner = NULL;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &owner);
  Transfer *transfer = (Transfer *)owner;
  Progress *progress = &transfer->progress;
  if (result == CURLE_OK) {
    if (is_framed(transfer) && !progress->decided) framer_finish(&transfer->framer);
    progress->end.outcome = BL_END_DONE;
  } else if (!progress->decided) {
    Failure failure = {.easy = easy,
                       .code = result,
                       .curl_words = transfer->error,
                       .socket_errno = progress->socket_errno,
                       .sent = progress->end.sent,
                       .answered = progress->end.status != 0};
    progress->end.outcome = outcome_of(&failure, transfer->message, sizeof transfer->message);
  }
  finish(transfer, stamps_arrival(&transfer->transfers->lanes.stamps, progress->last_byte_ns));
}

static void configure(Transfer *transfer) {
  CURL *easy = transfer->easy;
  connection_configure(easy, &transfer->route->connection);
  curl_easy_setopt(easy, CURLOPT_RESOLVE, transfer->route->resolve);
  curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, 3600L);
  curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->error);
  curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_request_ready);
  curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
  curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, lanes_close_socket);
  curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, &transfer->transfers->lanes);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
}

static Transfer *take_transfer(Transfers *transfers, Route *route) {
  Transfer *transfer = route->idle;
  if (transfer) {
    route->idle = transfer->next_idle;
    return transfer;
  }
  if (!route->lane || !route->lane_room) {
    bool shared = route->connection.tls || route->connection.http2;
    route->lane_room = shared ? TRANSFERS_PER_SHARED_LANE : BL_TRANSFERS_PER_LANE;
    route->lane = lanes_add(&transfers->lanes, route->lane_room);
  }
  CURL *easy = route->lane ? curl_easy_init() : NULL;
  if (!easy) return NULL;
  route->lane_room--;
  transfer = xmalloc(sizeof *transfer);
  *transfer = (Transfer){.transfers = transfers, .route = route, .lane = route->lane, .easy = easy};
  transfer->next = transfers->all;
  transfers->all = transfer;
  configure(transfer);
  return transfer;
}

static void set_request(Transfer *transfer, Job *job) {
  Buffer *known = &transfer->request_head;
  bool same = known->size == job->head_size && memcmp(known->data, job->bytes, known->size) == 0;
  if (!same) {
    known->size = 0;
    buffer_append(known, job->bytes, job->head_size);
  }
  char *rest = job->bytes;
  const char *method = strsep(&rest, "\n"), *url = strsep(&rest, "\n");
  if (!same) {
    curl_slist_free_all(transfer->headers);
    transfer->headers = connection_headers(rest);
    curl_easy_setopt(transfer->easy, CURLOPT_URL, url);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
  }
  connection_set_request(transfer->easy, method, job->bytes + job->head_size + 1, job->body_size);
}

void transfer_start(Transfers *transfers, Job *job) {
  int64_t started_ns = clock_now_ns();
  Transfer *transfer = take_transfer(transfers, &transfers->routes[job->spec.route]);
  if (!transfer) {
    transfer_report_unsent(transfers->outbox, job, BL_END_CLIENT,
                           "libcurl is out of memory or descriptors");
    transfers->on_end(transfers->user, job, started_ns);
    return;
  }
  transfer->job = job;
  job->transfer = transfer;
  transfer->progress = (Progress){.starting = true, .started_ns = started_ns};
  transfer->head.size = 0;
  transfer->error[0] = transfer->message[0] = '\0';
  framer_init(&transfer->framer, job->spec.framing, (size_t)job->spec.max_frame_bytes, on_frame,
              transfer);
  set_request(transfer, job);
  if (!lane_start(transfer->lane, transfer->easy)) {
    decide(transfer, BL_END_CLIENT, "libcurl could not start the request", 0);
    finish(transfer, started_ns);
  }
  transfer->progress.starting = false;
}

static int64_t after(int64_t from_ns, double seconds) {
  return seconds < 0 ? INT64_MAX : from_ns + (int64_t)(seconds * 1e9);
}

static int64_t cancel_ns(const Transfer *transfer) {
  const Progress *progress = &transfer->progress;
  return after(progress->sent_ns, progress->end.sent ? transfer->job->spec.cancel_after_s : -1);
}

static int64_t idle_ns(const Transfer *transfer) {
  const Progress *progress = &transfer->progress;
  return after(progress->end.sent ? progress->last_byte_ns : progress->started_ns,
               transfer->job->spec.idle_timeout_s);
}

int64_t transfer_deadline_ns(const Transfer *transfer) {
  int64_t deadline_ns = after(transfer->progress.started_ns, transfer->job->spec.timeout_s);
  if (cancel_ns(transfer) < deadline_ns) deadline_ns = cancel_ns(transfer);
  return idle_ns(transfer) < deadline_ns ? idle_ns(transfer) : deadline_ns;
}

void transfer_expire(Transfer *transfer) {
  const BlJob *spec = &transfer->job->spec;
  int64_t deadline_ns = transfer_deadline_ns(transfer);
  bool idle = deadline_ns == idle_ns(transfer);
  double limit_s = idle ? spec->idle_timeout_s : spec->timeout_s;
  if (deadline_ns == cancel_ns(transfer)) {
    decide(transfer, BL_END_CANCELLED, "hung up after %g s", spec->cancel_after_s);
  } else if (!transfer->progress.end.sent) {
    decide(transfer, BL_END_TIMEOUT, "no connection within %g s", limit_s);
  } else if (idle) {
    decide(transfer, BL_END_TIMEOUT, "nothing came for %g s (idle_timeout)", limit_s);
  } else {
    decide(transfer, BL_END_TIMEOUT, "the reply did not end within %g s (timeout)", limit_s);
  }
  finish(transfer, clock_now_ns());
}

void transfers_abort(Transfers *transfers, int gate, BlOutcome outcome, const char *message) {
  int64_t now_ns = clock_now_ns();
  for (Transfer *transfer = transfers->all; transfer; transfer = transfer->next) {
    if (!transfer->job || transfer->job->spec.gate != gate) continue;
    transfer->progress.end.outcome = outcome;
    snprintf(transfer->message, sizeof transfer->message, "%s", message);
    finish(transfer, now_ns);
  }
}

void transfers_init(Transfers *transfers, struct ev_loop *loop, Outbox *outbox) {
  transfers->outbox = outbox;
  transfers->lanes =
      (Lanes){.loop = loop, .user = transfers, .on_done = on_done, .after_call = bound_send_errors};
}

void route_init(Route *route, const BlConnection *connection) {
  *route = (Route){.connection = connection_copy(connection)};
  if (connection->resolve) route->resolve = curl_slist_append(NULL, connection->resolve);
}

void transfers_free(Transfers *transfers) {
  while (transfers->all) {
    Transfer *transfer = transfers->all;
    transfers->all = transfer->next;
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    buffer_free(&transfer->request_head);
    buffer_free(&transfer->head);
    free(transfer);
  }
  lanes_free(&transfers->lanes);
  for (Route *route = transfers->routes; route < transfers->routes + MAX_ROUTES; route++) {
    connection_free(&route->connection);
    curl_slist_free_all(route->resolve);
  }
}
