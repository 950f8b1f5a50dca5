/* The least that a client can do: it writes one fixed request and reads until the reply's last
 * chunk, with no HTTP library, no JSON and no clock.
 *
 *   floor PORT CONCURRENCY REQUESTS TOKENS     connects to loopback */
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { BATCH = 1024, PATIENCE_MS = 30000 };

static char request[1024];
static ssize_t request_size;

static void require(bool condition) {
  if (condition) return;
  perror("floor");
  _exit(1);
}

static void ask(int descriptor) {
  require(write(descriptor, request, request_size) == request_size);
}

static bool read_ends_reply(int descriptor) {
  static const char END[] = "\r\n0\r\n\r\n";
  static char bytes[65536];
  ssize_t size = read(descriptor, bytes, sizeof bytes), end_size = sizeof END - 1;
  require(size > 0);
  return size >= end_size && !memcmp(bytes + size - end_size, END, end_size);
}

int main(int argc, char **argv) {
  if (argc != 5) {
    fputs("usage: floor PORT CONCURRENCY REQUESTS TOKENS\n", stderr);
    return 2;
  }
  long slots = strtol(argv[2], NULL, 10), unsent = strtol(argv[3], NULL, 10), unfinished = unsent;
  char body[512];
  int body_size = snprintf(
      body, sizeof body, "{\"max_tokens\":%s,\"model\":\"m\",\"prompt\":\"%180s\",\"stream\":true}",
      argv[4], "");
  request_size =
      snprintf(request, sizeof request,
               "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s",
               body_size, body);
  struct sockaddr_in server = {.sin_family = AF_INET,
                               .sin_port = htons(strtol(argv[1], NULL, 10)),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int poll = epoll_create1(0);
  for (; slots > 0 && unsent > 0; slots--, unsent--) {
    int descriptor = socket(AF_INET, SOCK_STREAM, 0);
    require(descriptor >= 0 && !connect(descriptor, (struct sockaddr *)&server, sizeof server));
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
