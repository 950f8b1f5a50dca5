/* What the two floors share: their arguments, one fixed request, and a connection to loopback. */
#pragma once

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { BATCH = 1024, PATIENCE_MS = 30000 };

typedef struct {
  const char *port;
  long streams, requests;
} Load;

static char request[1024];
static int request_size;

static inline void require(bool condition) {
  if (condition) return;
  fprintf(stderr, "floor: %s\n",
          errno && errno != EAGAIN ? strerror(errno) : "the server hung up or fell silent");
  _exit(1);
}

static inline void make_request(const char *tokens) {
  char body[512];
  int body_size = snprintf(
      body, sizeof body, "{\"max_tokens\":%s,\"model\":\"m\",\"prompt\":\"%180s\",\"stream\":true}",
      tokens, "");
  request_size =
      snprintf(request, sizeof request,
               "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s",
               body_size, body);
}

/* It also makes the request. */
static inline Load read_load(const char *program, int argc, char **argv) {
  if (argc != 5) {
    fprintf(stderr, "usage: %s PORT CONCURRENCY REQUESTS TOKENS\n", program);
    _exit(2);
  }
  make_request(argv[4]);
  return (Load){argv[1], strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10)};
}

static inline int connect_to(const char *port) {
  struct sockaddr_in server = {.sin_family = AF_INET,
                               .sin_port = htons(strtol(port, NULL, 10)),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  require(descriptor >= 0 && !connect(descriptor, (struct sockaddr *)&server, sizeof server));
  return descriptor;
}

static inline bool ends_with(const char *bytes, size_t size, const char *end) {
  return size >= strlen(end) && !memcmp(bytes + size - strlen(end), end, strlen(end));
}
