/* The least that a client can do: it writes one fixed request and reads until the reply's last
 * chunk, with no HTTP library, no JSON and no clock.
 *
 *   floor PORT CONCURRENCY REQUESTS TOKENS     connects to loopback */
#include "floor.h"

static void ask(int descriptor) {
  require(write(descriptor, request, request_size) == request_size);
}

static bool read_ends_reply(int descriptor) {
  static char bytes[65536];
  ssize_t size = read(descriptor, bytes, sizeof bytes);
  require(size > 0);
  return ends_with(bytes, size, "\r\n0\r\n\r\n");
}

int main(int argc, char **argv) {
  Load load = read_load("floor", argc, argv);
  long slots = load.streams, unsent = load.requests, unfinished = load.requests;
  int poll = epoll_create1(0);
  for (; slots > 0 && unsent > 0; slots--, unsent--) {
    int descriptor = connect_to(load.port);
    epoll_ctl(poll, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN, {.fd = descriptor}});
    ask(descriptor);
  }
  while (unfinished > 0) {
    struct epoll_event ready[BATCH];
    int count = epoll_wait(poll, ready, BATCH, PATIENCE_MS);
    require(count > 0);
    for (int i = 0; i < count; i++) {
      if (!read_ends_reply(ready[i].data.fd)) continue;
      unfinished--;
      if (unsent-- > 0) ask(ready[i].data.fd);
    }
  }
}
