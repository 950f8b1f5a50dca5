/* The least that a client of OpenSSL can do, as floor.c is for plain HTTP. It checks no
 * certificate, and resumes the first connection's session on all the others.
 *
 *   tls_floor PORT CONCURRENCY REQUESTS TOKENS     connects to loopback */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>

#include "floor.h"

static SSL_SESSION *resumable;

static int keep_session(SSL *tls, SSL_SESSION *session) {
  (void)tls;
  if (!resumable) resumable = SSL_SESSION_dup(session);
  return 0;
}

static void ask(SSL *tls) {
  require(SSL_write(tls, request, request_size) == request_size);
}

static void shake_hands(SSL *tls) {
  int result = SSL_connect(tls);
  require(result == 1 || SSL_want_read(tls));
  if (result == 1) ask(tls);
}

static void open_stream(SSL_CTX *context, int poll, const char *port) {
  int descriptor = connect_to(port);
  fcntl(descriptor, F_SETFL, O_NONBLOCK);
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  SSL *tls = SSL_new(context);
  SSL_set_fd(tls, descriptor);
  /* A copy, since OpenSSL would use each session only once. */
  if (resumable) SSL_set_session(tls, SSL_SESSION_dup(resumable));
  epoll_ctl(poll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN, {.ptr = tls}});
  shake_hands(tls);
}

static bool read_ends_reply(SSL *tls) {
  static char bytes[65536];
  int size = 0, got;
  do {
    got = SSL_read(tls, bytes + size, (int)sizeof bytes - size);
    require(got > 0 || SSL_want_read(tls));
    size += got > 0 ? got : 0;
  } while (got > 0 && SSL_has_pending(tls));
  return ends_with(bytes, size, "0\r\n\r\n");
}

int main(int argc, char **argv) {
  Load load = read_load("tls_floor", argc, argv);
  long slots = load.streams, unsent = load.requests, unfinished = load.requests;
  SSL_CTX *context = SSL_CTX_new(TLS_client_method());
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  SSL_CTX_sess_set_new_cb(context, keep_session);
  int poll = epoll_create1(0);
  while (unfinished > 0) {
    bool opens = slots > 0 && unsent > 0 && (resumable || unsent == unfinished);
    if (opens) slots--, unsent--, open_stream(context, poll, load.port);
    struct epoll_event ready[BATCH];
    int count = epoll_wait(poll, ready, BATCH, opens ? 0 : PATIENCE_MS);
    require(count > 0 || opens);
    for (int i = 0; i < count; i++) {
      SSL *tls = ready[i].data.ptr;
      if (!SSL_is_init_finished(tls)) {
        shake_hands(tls);
      } else if (read_ends_reply(tls)) {
        unfinished--;
        if (unsent-- > 0) ask(tls);
      }
    }
  }
}
