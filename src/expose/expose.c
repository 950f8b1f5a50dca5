#include "expose/expose.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/library.h"

// clang-format off
#define MHD_FUNCTIONS(EACH)                                                                        \
  EACH(MHD_add_response_header) EACH(MHD_create_response_from_buffer) EACH(MHD_destroy_response)   \
  EACH(MHD_get_daemon_info) EACH(MHD_queue_response) EACH(MHD_start_daemon) EACH(MHD_stop_daemon)
// clang-format on

static struct { MHD_FUNCTIONS(LIBRARY_MEMBER) } mhd;

enum { MAX_SCRAPERS = 128, IDLE_TIMEOUT_S = 10 };

struct Expose {
  struct MHD_Daemon *daemon;
  struct MHD_Response *not_found;
  pthread_mutex_t lock; // guards page
  struct MHD_Response *page;
};

static struct MHD_Response *text_response(const char *text, size_t size) {
  struct MHD_Response *response =
      mhd.MHD_create_response_from_buffer(size, (void *)text, MHD_RESPMEM_MUST_COPY);
  mhd.MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  return response;
}

// NOLINTBEGIN(readability-non-const-parameter): the library sets the signature
static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **state) {
  (void)version, (void)body, (void)body_size, (void)state;
  Expose *expose = context;
  if (strcmp(method, "GET") != 0 || strcmp(path, "/metrics") != 0) {
    return mhd.MHD_queue_response(connection, MHD_HTTP_NOT_FOUND, expose->not_found);
  }
  pthread_mutex_lock(&expose->lock);
  enum MHD_Result result = mhd.MHD_queue_response(connection, MHD_HTTP_OK, expose->page);
  pthread_mutex_unlock(&expose->lock);
  return result;
}
// NOLINTEND(readability-non-const-parameter)

// The daemon's thread inherits the blocked signals, which stay with the threads that expect them.
static struct MHD_Daemon *start_daemon(Expose *expose, const struct addrinfo *address) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  struct MHD_Daemon *daemon = mhd.MHD_start_daemon(
      MHD_USE_POLL_INTERNAL_THREAD | (address->ai_family == AF_INET6 ? MHD_USE_DUAL_STACK : 0), 0,
      NULL, NULL, answer, expose, MHD_OPTION_SOCK_ADDR, address->ai_addr,
      MHD_OPTION_CONNECTION_LIMIT, MAX_SCRAPERS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
      MHD_OPTION_END);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return daemon;
}

Expose *bl_expose_open(const char *host, const char *port, const char **why) {
  static const char hint[] = "benchlua serves GET /metrics\n";
  static const char *const NAMES[] = {MHD_FUNCTIONS(LIBRARY_NAME) NULL};
  *why = library_load("libmicrohttpd.so.12", NAMES, &mhd);
  if (*why) return NULL;
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
  struct addrinfo *address = NULL;
  int status = getaddrinfo(host, port, &hints, &address);
  if (status != 0) {
    *why = gai_strerror(status);
    return NULL;
  }
  Expose *expose = xcalloc(1, sizeof *expose);
  pthread_mutex_init(&expose->lock, NULL);
  expose->not_found = text_response(hint, sizeof hint - 1);
  expose->page = text_response("", 0);
  expose->daemon = start_daemon(expose, address);
  *why = strerror(errno);
  freeaddrinfo(address);
  if (expose->daemon) return expose;
  bl_expose_close(expose);
  return NULL;
}

int bl_expose_port(const Expose *expose) {
  return mhd.MHD_get_daemon_info(expose->daemon, MHD_DAEMON_INFO_BIND_PORT)->port;
}

void bl_expose_publish(Expose *expose, const char *text, size_t size) {
  struct MHD_Response *fresh = text_response(text, size), *stale = expose->page;
  pthread_mutex_lock(&expose->lock);
  expose->page = fresh;
  pthread_mutex_unlock(&expose->lock);
  mhd.MHD_destroy_response(stale); // a scraper that is still reading it holds its own reference
}

void bl_expose_close(Expose *expose) {
  if (expose->daemon) mhd.MHD_stop_daemon(expose->daemon);
  mhd.MHD_destroy_response(expose->page);
  mhd.MHD_destroy_response(expose->not_found);
  pthread_mutex_destroy(&expose->lock);
  free(expose);
}
