#include "mock/listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 65535, MAX_ACCEPTED_PER_TURN = 128 };
#define RETRY_S 0.05

static void on_retry(struct ev_loop *loop, ev_timer *watcher, int events) {
  (void)events;
  Listener *listener = watcher->data;
  ev_io_start(loop, &listener->acceptable);
}

/* The socket stays readable while no descriptor is free, so waiting on it would spin. */
static void pause_accepting(struct ev_loop *loop, Listener *listener) {
  if (!listener->warned) {
    fputs("benchlua mock: out of file descriptors, so new connections wait; raise ulimit -n\n",
          stderr);
  }
  listener->warned = true;
  ev_io_stop(loop, &listener->acceptable);
  ev_timer_set(&listener->retry, RETRY_S, 0);
  ev_timer_start(loop, &listener->retry);
}

static void on_acceptable(struct ev_loop *loop, ev_io *watcher, int events) {
  (void)events;
  Listener *listener = watcher->data;
  for (int accepted = 0; accepted < MAX_ACCEPTED_PER_TURN; accepted++) {
    int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
      if (errno == EMFILE || errno == ENFILE) pause_accepting(loop, listener);
      return;
    }
    peers_adopt(listener->peers, fd);
  }
}

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct sockaddr *address, socklen_t size) {
  int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) return -1;
  if (address->sa_family != AF_UNIX) {
    int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on); /* Accepted sockets inherit it. */
  }
  if (bind(fd, address, size) == 0 && listen(fd, BACKLOG) == 0) return fd;
  int cause = errno;
  close(fd);
  errno = cause;
  return -1;
}

static int listen_on_unix(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  int fd = -1;
  errno = ENAMETOOLONG;
  if (strlen(path) < sizeof address.sun_path) {
    memcpy(address.sun_path, path, strlen(path));
    fd = listen_at((struct sockaddr *)&address, sizeof address);
  }
  if (fd < 0) {
    fprintf(stderr, "benchlua mock: cannot listen on %s: %s; choose another --unix path\n", path,
            strerror(errno));
  } else {
    printf("listening on unix:%s\n", path);
  }
  return fd;
}

static void announce_tcp(int fd) {
  struct sockaddr_storage address = {0};
  socklen_t size = sizeof address;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getsockname(fd, (struct sockaddr *)&address, &size);
  getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
              NI_NUMERICHOST | NI_NUMERICSERV);
  bool v6 = address.ss_family == AF_INET6;
  printf("listening on http://%s%s%s:%s\n", v6 ? "[" : "", host, v6 ? "]" : "", port);
}

static int listen_on_tcp(const char *host, int port) {
  char service[16];
  snprintf(service, sizeof service, "%d", port);
  struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
  struct addrinfo *found = NULL;
  int failure = getaddrinfo(host, service, &hints, &found);
  if (failure) {
    fprintf(stderr, "benchlua mock: --host %s: %s; give an address such as 127.0.0.1 or ::1\n",
            host, gai_strerror(failure));
    return -1;
  }
  int fd = listen_at(found->ai_addr, found->ai_addrlen);
  if (fd < 0) {
    fprintf(stderr, "benchlua mock: cannot listen on %s port %d: %s; %s\n", host, port,
            strerror(errno),
            errno == EADDRNOTAVAIL ? "give --host an address of this machine"
                                   : "choose another --port, or 0 for a free one");
  } else {
    announce_tcp(fd);
  }
  freeaddrinfo(found);
  return fd;
}

bool listener_open(Listener *listener, const MockOptions *options, Peers *peers) {
  int fd = options->unix_path ? listen_on_unix(options->unix_path)
                              : listen_on_tcp(options->host, options->port);
  if (fd < 0) return false;
  fflush(stdout);
  *listener = (Listener){.peers = peers, .unix_path = options->unix_path};
  ev_io_init(&listener->acceptable, on_acceptable, fd, EV_READ);
  ev_init(&listener->retry, on_retry);
  listener->acceptable.data = listener->retry.data = listener;
  ev_io_start(peers->loop, &listener->acceptable);
  return true;
}

void listener_close(Listener *listener) {
  ev_io_stop(listener->peers->loop, &listener->acceptable);
  ev_timer_stop(listener->peers->loop, &listener->retry);
  close(listener->acceptable.fd);
  if (listener->unix_path) unlink(listener->unix_path);
}
