/* Every other way to a server: TLS, HTTP/2, proxies, Unix sockets, hosts with several addresses. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "wire/link.h"
#include "wire/outcome.h"

/* Each lane parses the CA bundle once, on this thread, and HTTP/2 multiplexes within a lane. */
enum { TRANSFERS_PER_SHARED_LANE = 2048 };

typedef struct Easy {
  Transfer transfer;
  Lane *lane;
  CURL *handle;
  struct Easy *next_sent;
  Buffer request_head; /* what the handle is set up for; most requests repeat it */
  struct curl_slist *headers;
  int socket_errno;
  char error[CURL_ERROR_SIZE];
} Easy;

static int on_request_ready(void *user, char *peer, char *local, int peer_port, int local_port) {
  (void)peer, (void)local, (void)peer_port, (void)local_port;
  Easy *easy = user;
  Transfer *transfer = user;
  int64_t put_off_ns = lanes_end_handshake(&transfer->transfers->lanes);
  if (!transfer->progress.end.sent) {
    /* That part of connecting was our own lag. */
    if (transfer->progress.end.connected) transfer->progress.started_ns += put_off_ns;
    easy->next_sent = (Easy *)transfer->transfers->just_sent;
    transfer->transfers->just_sent = transfer;
  }
  transfer_mark_sent(transfer, clock_now_ns());
  return CURL_PREREQFUNC_OK;
}

static void confirm_sends(void *user) {
  Transfers *transfers = user;
  if (!transfers->just_sent) return;
  int64_t now_ns = clock_now_ns();
  for (Easy *sent = (Easy *)transfers->just_sent; sent; sent = sent->next_sent) {
    transfer_confirm_sent(&sent->transfer, now_ns);
  }
  transfers->just_sent = NULL;
}

static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address) {
  (void)purpose;
  Transfer *transfer = user;
  int descriptor =
      lanes_open_socket(&transfer->transfers->lanes, address, transfer->route->connection.tls);
  if (descriptor < 0) ((Easy *)user)->socket_errno = errno;
  if (!transfer->progress.end.sent) transfer->progress.end.connected = true;
  return descriptor;
}

static size_t on_header(char *line, size_t one, size_t size, void *user) {
  (void)one;
  Transfer *transfer = user;
  if (size > 9 && memcmp(line, "HTTP/", 5) == 0) {
    const char *space = memchr(line, ' ', size);
    transfer->progress.end.status = space ? (int)strtol(space, NULL, 10) : 0;
    transfer->progress.end.http_version = line[5] - '0';
    /* The stamp is of the first byte, so a frame in the same read may have come later. */
    transfer->transfers->lanes.stamps.pieces++;
    lanes_end_handshake(&transfer->transfers->lanes);
    transfer_note_arrival(transfer);
  }
  return transfer_take_head(transfer, line, size) ? size : 0;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
  (void)one;
  return transfer_take_body(user, bytes, size) ? size : 0;
}

static void on_done(void *user, CURL *handle, CURLcode result) {
  (void)user;
  char *owner = NULL;
  curl_easy_getinfo(handle, CURLINFO_PRIVATE, &owner);
  Easy *easy = (Easy *)owner;
  Transfer *transfer = &easy->transfer;
  Progress *progress = &transfer->progress;
  if (result == CURLE_OK) {
    transfer_complete(transfer);
  } else if (!progress->decided) {
    Failure failure = {.easy = handle,
                       .code = result,
                       .curl_words = easy->error,
                       .socket_errno = easy->socket_errno,
                       .sent = progress->end.sent,
                       .answered = progress->end.status != 0};
    progress->end.outcome = outcome_of(&failure, transfer->message, sizeof transfer->message);
  }
  transfer_finish(transfer);
}

static void configure(Easy *easy, Lanes *lanes, const Route *route) {
  CURL *handle = easy->handle;
  connection_configure(handle, &route->connection);
  curl_easy_setopt(handle, CURLOPT_RESOLVE, route->resolve);
  curl_easy_setopt(handle, CURLOPT_MAXAGE_CONN, 3600L);
  curl_easy_setopt(handle, CURLOPT_PRIVATE, easy);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, easy->error);
  curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, on_request_ready);
  curl_easy_setopt(handle, CURLOPT_PREREQDATA, easy);
  curl_easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  curl_easy_setopt(handle, CURLOPT_OPENSOCKETDATA, easy);
  curl_easy_setopt(handle, CURLOPT_CLOSESOCKETFUNCTION, lanes_close_socket);
  curl_easy_setopt(handle, CURLOPT_CLOSESOCKETDATA, lanes);
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, easy);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, easy);
}

static Transfer *create(Transfers *transfers, Route *route) {
  Lanes *lanes = &transfers->lanes;
  lanes->user = transfers;
  lanes->on_done = on_done;
  lanes->after_call = confirm_sends;
  if (!route->lane || !route->lane_room) {
    bool shared = route->connection.tls || route->connection.http2;
    route->lane_room = shared ? TRANSFERS_PER_SHARED_LANE : BL_TRANSFERS_PER_LANE;
    route->lane = lanes_add(lanes, route->lane_room);
  }
  CURL *handle = route->lane ? curl_easy_init() : NULL;
  if (!handle) return NULL;
  route->lane_room--;
  Easy *easy = xcalloc(1, sizeof *easy);
  easy->lane = route->lane;
  easy->handle = handle;
  configure(easy, lanes, route);
  return &easy->transfer;
}

static void set_request(Easy *easy, Job *job) {
  Buffer *known = &easy->request_head;
  bool same = known->size == job->head_size && memcmp(known->data, job->bytes, known->size) == 0;
  if (!same) {
    known->size = 0;
    buffer_append(known, job->bytes, job->head_size);
  }
  char *rest = job->bytes;
  const char *method = strsep(&rest, "\n"), *url = strsep(&rest, "\n");
  if (!same) {
    curl_slist_free_all(easy->headers);
    easy->headers = connection_headers(rest);
    curl_easy_setopt(easy->handle, CURLOPT_URL, url);
    curl_easy_setopt(easy->handle, CURLOPT_HTTPHEADER, easy->headers);
  }
  connection_set_request(easy->handle, method, job->bytes + job->head_size + 1, job->body_size);
}

static void start(Transfer *transfer) {
  Easy *easy = (Easy *)transfer;
  easy->error[0] = '\0';
  easy->socket_errno = 0;
  set_request(easy, transfer->job);
  if (lane_start(easy->lane, easy->handle)) return;
  transfer_decide(transfer, BL_END_CLIENT, "libcurl could not start the request", 0);
  transfer_finish(transfer);
}

/* Older libcurl counts a handle's resends over all its requests, and fails the sixth. llama-server
 * causes one with nearly every request, since it closes the connection after a stream. */
static void renew_handle(Easy *easy) {
  CURL *fresh = curl_easy_init();
  if (!fresh) return;
  curl_easy_cleanup(easy->handle);
  easy->handle = fresh;
  easy->request_head.size = 0;
  configure(easy, &easy->transfer.transfers->lanes, easy->transfer.route);
}

static void stop(Transfer *transfer) {
  Easy *easy = (Easy *)transfer;
  const BlEnd *end = &transfer->progress.end;
  lane_stop(easy->lane, easy->handle);
  if (end->resends || (end->sent && !end->status)) renew_handle(easy);
}

static void destroy(Transfer *transfer) {
  Easy *easy = (Easy *)transfer;
  curl_easy_cleanup(easy->handle);
  curl_slist_free_all(easy->headers);
  buffer_free(&easy->request_head);
}

const Link CURL_LINK = {create, start, stop, destroy};
