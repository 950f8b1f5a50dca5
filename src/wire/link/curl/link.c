/* The link for what our own does not speak: HTTP/2, proxies and Unix sockets. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "wire/link/curl/failure.h"
#include "wire/link/curl/lanes.h"
#include "wire/link/curl/options.h"
#include "wire/link/loss.h"

/* Each lane parses the CA bundle once, on this thread, and HTTP/2 multiplexes within a lane. */
enum { TRANSFERS_PER_SHARED_LANE = 2048 };

typedef struct Easy Easy;

typedef struct {
  Route route;
  CURL *template; /* each handle is a copy of it */
  struct curl_slist *addresses;
  struct curl_slist *spread[BL_MAX_ADDRESSES]; /* an address for each handle, in turn */
  int spread_count, handles, lane_room;
  bool tls, http2;
  Lanes lanes;
  TAILQ_HEAD(, Easy) idle;
  Easy *just_sent;
} CurlRoute;

struct Easy {
  CurlRoute *route;
  Transfer *transfer;
  Lane *lane;
  CURL *handle;
  struct curl_slist *address, *headers;
  Buffer url, header_text; /* what the handle is set up for; most requests repeat it */
  TAILQ_ENTRY(Easy) idle;
  Easy *next_sent;
  bool sent; /* on the present connection */
  int socket_errno;
  LossWatch loss;
  char error[CURL_ERROR_SIZE];
};

/* libcurl resends whenever a reused connection closes with no reply. This is asked first. */
static bool may_send(Easy *easy) {
  if (!easy->sent) return !ev_is_active(&easy->loss.timer);
  easy->sent = false;
  loss_cancel(&easy->loss);
  /* Under TLS or HTTP/2 libcurl has written a goodbye by now, which spoils TCP's evidence. */
  int descriptor =
      easy->route->tls || easy->route->http2 ? -1 : lanes_take_closed(&easy->route->lanes);
  if (loss_judge(easy->transfer, descriptor) != LOSS_DEAD) {
    loss_settle(&easy->loss, easy->transfer, descriptor);
    return false;
  }
  if (descriptor >= 0) close(descriptor);
  return true;
}

static int on_request_ready(void *user, char *peer, char *local, int peer_port, int local_port) {
  (void)peer, (void)local, (void)peer_port, (void)local_port;
  Easy *easy = user;
  Progress *progress = &easy->transfer->progress;
  int64_t put_off_ns = lanes_end_handshake(&easy->route->lanes);
  if (!may_send(easy)) return CURL_PREREQFUNC_ABORT;
  if (!progress->end.sent) {
    /* That part of connecting was our own lag. */
    if (progress->end.connected) progress->started_ns += put_off_ns;
    easy->next_sent = easy->route->just_sent;
    easy->route->just_sent = easy;
  }
  lanes_finish_closing(&easy->route->lanes); /* an idle one, which libcurl found dead */
  easy->sent = true;
  transfer_mark_sent(easy->transfer, clock_now_ns());
  return CURL_PREREQFUNC_OK;
}

static void confirm_sends(void *user) {
  CurlRoute *route = user;
  for (Easy *easy = route->just_sent; easy; easy = easy->next_sent) {
    Transfer *transfer = easy->transfer;
    transfer_confirm_sent(transfer, clock_now_ns());
    if (transfer->job->request.body_size <= SMALL_REQUEST_BYTES) transfer_mark_uploaded(transfer);
  }
  route->just_sent = NULL;
}

static int on_progress(void *user, curl_off_t to_read, curl_off_t read, curl_off_t to_send,
                       curl_off_t sent) {
  (void)to_read, (void)read;
  Easy *easy = user;
  if (sent && sent >= to_send && easy->transfer->progress.end.upload_s < 0) {
    transfer_mark_uploaded(easy->transfer);
    bool all_copied = easy->sent && (size_t)sent >= easy->transfer->job->request.body_size;
    if (all_copied) loss_release_body(&easy->loss, easy->transfer, -1);
  }
  return 0;
}

static curl_socket_t open_socket(void *user, curlsocktype purpose, struct curl_sockaddr *address) {
  (void)purpose;
  Easy *easy = user;
  if (!may_send(easy)) return CURL_SOCKET_BAD;
  int descriptor = lanes_open_socket(&easy->route->lanes, address, easy->route->tls);
  if (descriptor < 0 && errno != EAFNOSUPPORT) easy->socket_errno = errno;
  if (!easy->transfer->progress.end.sent) easy->transfer->progress.end.connected = true;
  return descriptor;
}

static size_t on_header(char *line, size_t one, size_t size, void *user) {
  (void)one;
  Easy *easy = user;
  Transfer *transfer = easy->transfer;
  if (size > 9 && memcmp(line, "HTTP/", 5) == 0) {
    const char *space = memchr(line, ' ', size);
    transfer->progress.end.status = space ? (int)strtol(space, NULL, 10) : 0;
    transfer->progress.end.http_version = line[5] - '0';
    /* The stamp is of the first byte, so a frame in the same read may have come later. */
    transfer_note_other_bytes(transfer);
    lanes_end_handshake(&easy->route->lanes);
    transfer_note_arrival(transfer);
  }
  return transfer_take_head(transfer, line, size) ? size : 0;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
  (void)one;
  return transfer_take_body(((Easy *)user)->transfer, bytes, size) ? size : 0;
}

static void on_done(CURL *handle, CURLcode result) {
  char *owner = NULL;
  libcurl.curl_easy_getinfo(handle, CURLINFO_PRIVATE, &owner);
  Easy *easy = (Easy *)owner;
  Transfer *transfer = easy->transfer;
  if (ev_is_active(&easy->loss.timer)) return;
  if (result == CURLE_OK) {
    transfer_note_other_bytes(transfer); /* a last chunk, perhaps */
    transfer_complete(transfer);
    transfer_finish(transfer);
  } else if (result == CURLE_COULDNT_CONNECT && easy->socket_errno) {
    transfer_fail(transfer, cause_of_errno(easy->socket_errno), strerror(easy->socket_errno));
  } else {
    Cause cause = failure_cause(handle, result, easy->error);
    if (cause == CAUSE_CLOSED && easy->sent && loss_judge(transfer, -1) == LOSS_DROPPED)
      cause = CAUSE_DROPPED;
    const char *words = *easy->error ? easy->error : libcurl.curl_easy_strerror(result);
    if (cause == CAUSE_HEADERS_TOO_LARGE) words = "the reply's headers are over libcurl's limit";
    transfer_fail(transfer, cause, words);
  }
}

static bool make_handle(Easy *easy) {
  CurlRoute *route = easy->route;
  if (!easy->lane) {
    if (!route->lane_room) {
      int room = route->tls || route->http2 ? TRANSFERS_PER_SHARED_LANE : BL_TRANSFERS_PER_LANE;
      if (!lanes_add(&route->lanes, room)) return false;
      route->lane_room = room;
    }
    route->lane_room--;
    easy->lane = route->lanes.first;
  }
  CURL *handle = easy->handle = libcurl.curl_easy_duphandle(route->template);
  if (!handle) return false;
  easy->url.size = 0;
  libcurl.curl_easy_setopt(handle, CURLOPT_CONNECT_TO, easy->address);
  libcurl.curl_easy_setopt(handle, CURLOPT_MAXAGE_CONN, 3600L);
  libcurl.curl_easy_setopt(handle, CURLOPT_PRIVATE, easy);
  libcurl.curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, easy->error);
  libcurl.curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, on_request_ready);
  libcurl.curl_easy_setopt(handle, CURLOPT_PREREQDATA, easy);
  libcurl.curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
  libcurl.curl_easy_setopt(handle, CURLOPT_XFERINFODATA, easy);
  libcurl.curl_easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, open_socket);
  libcurl.curl_easy_setopt(handle, CURLOPT_OPENSOCKETDATA, easy);
  libcurl.curl_easy_setopt(handle, CURLOPT_CLOSESOCKETFUNCTION, lanes_close_socket);
  libcurl.curl_easy_setopt(handle, CURLOPT_CLOSESOCKETDATA, &route->lanes);
  libcurl.curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
  libcurl.curl_easy_setopt(handle, CURLOPT_HEADERDATA, easy);
  libcurl.curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
  libcurl.curl_easy_setopt(handle, CURLOPT_WRITEDATA, easy);
  return true;
}

static Easy *take_easy(CurlRoute *route) {
  Easy *easy = TAILQ_FIRST(&route->idle);
  if (easy && route->handles >= route->spread_count) {
    TAILQ_REMOVE(&route->idle, easy, idle);
    return easy;
  }
  easy = xcalloc(1, sizeof *easy);
  easy->route = route;
  if (route->spread_count) easy->address = route->spread[route->handles++ % route->spread_count];
  return easy;
}

/* Makes `known` hold the text, and says whether that changed it. */
static bool update(Buffer *known, const char *text) {
  if (known->size && strcmp(known->data, text) == 0) return false;
  known->size = 0;
  buffer_append_text(known, text);
  return true;
}

static void set_request(Easy *easy, const BlRequest *request) {
  bool moved = update(&easy->url, request->url);
  if (update(&easy->header_text, request->headers) || moved) {
    libcurl.curl_slist_free_all(easy->headers);
    easy->headers = options_set_head(easy->handle, request);
  }
  options_set_body(easy->handle, request);
  libcurl.curl_easy_setopt(easy->handle, CURLOPT_NOPROGRESS,
                           (long)(request->body_size <= SMALL_REQUEST_BYTES));
}

static void start(Transfer *transfer) {
  Easy *easy = transfer->carrier = take_easy((CurlRoute *)transfer->route);
  easy->transfer = transfer;
  easy->error[0] = '\0';
  easy->socket_errno = 0;
  easy->sent = false;
  if (easy->handle || make_handle(easy)) {
    set_request(easy, &transfer->job->request);
    if (lane_start(easy->lane, easy->handle)) return;
  }
  transfer_fail(transfer, CAUSE_EXHAUSTED, "libcurl is out of memory or descriptors");
}

static void stop(Transfer *transfer) {
  Easy *easy = transfer->carrier;
  const BlEnd *end = &transfer->progress.end;
  loss_cancel(&easy->loss);
  if (easy->handle) lane_stop(easy->lane, easy->handle);
  /* Older libcurl counts a handle's resends over all its requests, and fails the sixth.
   * llama-server causes one with nearly every request, since it closes after a stream. */
  if (end->resends || (end->sent && !end->status)) {
    libcurl.curl_easy_cleanup(easy->handle);
    easy->handle = NULL;
  }
  if (easy->route->spread_count) {
    TAILQ_INSERT_TAIL(&easy->route->idle, easy, idle);
  } else {
    TAILQ_INSERT_HEAD(&easy->route->idle, easy, idle); /* its connection is the warmest */
  }
}

static void close_route(Route *base) {
  CurlRoute *route = (CurlRoute *)base;
  for (Easy *easy = TAILQ_FIRST(&route->idle), *next; easy; easy = next) {
    next = TAILQ_NEXT(easy, idle);
    libcurl.curl_easy_cleanup(easy->handle);
    libcurl.curl_slist_free_all(easy->headers);
    buffer_free(&easy->url);
    buffer_free(&easy->header_text);
    free(easy);
  }
  lanes_free(&route->lanes);
  libcurl.curl_easy_cleanup(route->template);
  libcurl.curl_slist_free_all(route->addresses);
  for (int i = 0; i < route->spread_count; i++) libcurl.curl_slist_free_all(route->spread[i]);
  free(route);
}

Route *libcurl_open_route(Loop *loop, const BlRoute *settings) {
  static const Link LINK = {.start = start, .stop = stop, .close = close_route};
  CurlRoute *route = xmalloc(sizeof *route);
  *route = (CurlRoute){.route = {&LINK, loop},
                       .spread_count = settings->spread ? settings->address_count : 0,
                       .tls = settings->tls,
                       .http2 = settings->http2,
                       .lanes = {loop, .closed = -1, .user = route, .on_done = on_done,
                                 .after_call = confirm_sends}};
  TAILQ_INIT(&route->idle);
  route->template = options_new_handle(settings, &route->addresses);
  for (int i = 0; i < route->spread_count; i++) {
    char entry[128];
    const char *address = settings->addresses[i];
    snprintf(entry, sizeof entry, strchr(address, ':') ? "::[%s]:" : "::%s:", address);
    route->spread[i] = libcurl.curl_slist_append(NULL, entry);
  }
  return &route->route;
}
