#include "expose/expose.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/clock.h"

enum { MAX_SCRAPERS = 16, MAX_REQUEST_BYTES = 16384, POLL_MS = 1000, ACCEPT_RETRY_MS = 100 };
static const int64_t SCRAPER_PATIENCE_NS = 10000000000;

typedef struct {
  int fd; // -1 when the slot is free
  int64_t opened_ns;
  bool answering;
  Buffer bytes; // the request so far, then what is left of the answer
} Scraper;

struct Expose {
  int listener;
  int stop; // an eventfd
  int port;
  pthread_t thread;
  pthread_mutex_t lock; // guards page
  Buffer page;
  Scraper scrapers[MAX_SCRAPERS]; // the thread's own
};

static void scraper_drop(Scraper *scraper) {
  if (scraper->fd >= 0) close(scraper->fd);
  buffer_free(&scraper->bytes);
  *scraper = (Scraper){.fd = -1};
}

static bool asks_for_metrics(const char *request) {
  static const char start[] = "GET /metrics";
  size_t size = sizeof start - 1;
  return strncmp(request, start, size) == 0 && (request[size] == ' ' || request[size] == '?');
}

static void write_answer(Buffer *out, const char *status, const char *body, size_t size) {
  buffer_printf(out,
                "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                "Content-Length: %zu\r\nConnection: close\r\n\r\n",
                status, size);
  if (size > 0) buffer_append(out, body, size);
}

static void scraper_answer(Expose *expose, Scraper *scraper) {
  static const char hint[] = "benchlua serves GET /metrics\n";
  bool found = asks_for_metrics(scraper->bytes.data);
  buffer_consume(&scraper->bytes, scraper->bytes.size);
  scraper->answering = true;
  if (!found) {
    write_answer(&scraper->bytes, "404 Not Found", hint, sizeof hint - 1);
    return;
  }
  pthread_mutex_lock(&expose->lock);
  write_answer(&scraper->bytes, "200 OK", expose->page.data, expose->page.size);
  pthread_mutex_unlock(&expose->lock);
}

// Reads or writes what the socket is ready for. False when the scraper is done with.
static bool scraper_advance(Expose *expose, Scraper *scraper) {
  Buffer *bytes = &scraper->bytes;
  if (scraper->answering) {
    ssize_t sent = send(scraper->fd, bytes->data, bytes->size, MSG_NOSIGNAL);
    if (sent < 0) return errno == EAGAIN;
    buffer_consume(bytes, (size_t)sent);
    return bytes->size > 0;
  }
  char chunk[4096];
  ssize_t got = recv(scraper->fd, chunk, sizeof chunk, 0);
  if (got <= 0) return got < 0 && errno == EAGAIN;
  buffer_append(bytes, chunk, (size_t)got);
  if (strstr(bytes->data, "\r\n\r\n") || strstr(bytes->data, "\n\n")) {
    scraper_answer(expose, scraper);
    return true;
  }
  return bytes->size <= MAX_REQUEST_BYTES;
}

// With every slot taken the oldest gives way, so idle connections cannot lock Prometheus out.
static void expose_accept(Expose *expose) {
  int fd = accept4(expose->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (fd < 0) {
    // Out of descriptors the listener stays readable: pause instead of spinning.
    if (errno != EAGAIN) poll(NULL, 0, ACCEPT_RETRY_MS);
    return;
  }
  Scraper *slot = expose->scrapers;
  for (int i = 1; i < MAX_SCRAPERS; i++) {
    if (expose->scrapers[i].opened_ns < slot->opened_ns) slot = &expose->scrapers[i];
  }
  scraper_drop(slot);
  slot->fd = fd;
  slot->opened_ns = clock_now_ns();
}

static void *expose_serve(void *argument) {
  Expose *expose = argument;
  struct pollfd waits[MAX_SCRAPERS + 2] = {
      [MAX_SCRAPERS] = {.fd = expose->listener, .events = POLLIN},
      [MAX_SCRAPERS + 1] = {.fd = expose->stop, .events = POLLIN},
  };
  while (!waits[MAX_SCRAPERS + 1].revents) {
    for (int i = 0; i < MAX_SCRAPERS; i++) {
      const Scraper *scraper = &expose->scrapers[i];
      waits[i] = (struct pollfd){scraper->fd, scraper->answering ? POLLOUT : POLLIN, 0};
    }
    if (poll(waits, MAX_SCRAPERS + 2, POLL_MS) < 0 && errno != EINTR) break;
    for (int i = 0; i < MAX_SCRAPERS; i++) {
      Scraper *scraper = &expose->scrapers[i];
      if (scraper->fd < 0) continue;
      bool overdue = clock_now_ns() - scraper->opened_ns > SCRAPER_PATIENCE_NS;
      if (overdue || (waits[i].revents && !scraper_advance(expose, scraper))) scraper_drop(scraper);
    }
    if (waits[MAX_SCRAPERS].revents) expose_accept(expose);
  }
  return NULL;
}

// Returns the listening socket, or -1 with errno set.
static int listen_at(const struct addrinfo *address) {
  int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return -1;
  int on = 1;
  setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, MAX_SCRAPERS) == 0) {
    return fd;
  }
  int cause = errno;
  close(fd);
  errno = cause;
  return -1;
}

static int bound_port(int fd) {
  union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
  } address = {0};
  socklen_t size = sizeof address;
  getsockname(fd, &address.any, &size);
  return ntohs(address.any.sa_family == AF_INET6 ? address.v6.sin6_port : address.v4.sin_port);
}

// Signals stay with the threads that expect them. Returns 0 or an error number.
static int expose_start_thread(Expose *expose) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&expose->thread, NULL, expose_serve, expose);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}

static void expose_free(Expose *expose) {
  for (int i = 0; i < MAX_SCRAPERS; i++) scraper_drop(&expose->scrapers[i]);
  close(expose->listener);
  if (expose->stop >= 0) close(expose->stop);
  pthread_mutex_destroy(&expose->lock);
  buffer_free(&expose->page);
  free(expose);
}

Expose *bl_expose_open(const char *host, const char *port, const char **why) {
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
  struct addrinfo *address = NULL;
  int status = getaddrinfo(host, port, &hints, &address);
  if (status != 0) {
    *why = gai_strerror(status);
    return NULL;
  }
  int listener = listen_at(address);
  if (listener < 0) *why = strerror(errno);
  freeaddrinfo(address);
  if (listener < 0) return NULL;

  Expose *expose = xcalloc(1, sizeof *expose);
  expose->listener = listener;
  expose->port = bound_port(listener);
  for (int i = 0; i < MAX_SCRAPERS; i++) expose->scrapers[i].fd = -1;
  pthread_mutex_init(&expose->lock, NULL);
  expose->stop = eventfd(0, EFD_CLOEXEC);
  int error = expose->stop < 0 ? errno : expose_start_thread(expose);
  if (error == 0) return expose;
  *why = strerror(error);
  expose_free(expose);
  return NULL;
}

int bl_expose_port(const Expose *expose) {
  return expose->port;
}

void bl_expose_publish(Expose *expose, const char *text, size_t size) {
  Buffer fresh = {0};
  buffer_append(&fresh, text, size);
  pthread_mutex_lock(&expose->lock);
  Buffer stale = expose->page;
  expose->page = fresh;
  pthread_mutex_unlock(&expose->lock);
  buffer_free(&stale);
}

void bl_expose_close(Expose *expose) {
  eventfd_write(expose->stop, 1);
  pthread_join(expose->thread, NULL);
  expose_free(expose);
}
