/* A server's end of a connection on loopback, which a test writes to by hand. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "wire/wire.h"

static BlWire *wire;
static int listener, server;
static char url[64];

static inline void turn(void) {
  assert_true(bl_wire_now(wire) < 30);
  bl_wire_wait(wire, 0);
}

static inline void say(const char *text) {
  assert_int_equal(write(server, text, strlen(text)), strlen(text));
}

/* Opens `listener`, and returns a job that goes there. */
static inline BlJob listen_on_route(BlRoute route) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  assert_false(bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
               getsockname(listener, (struct sockaddr *)&address, &size));
  route.host = route.addresses[route.address_count++] = "127.0.0.1";
  route.port = ntohs(address.sin_port);
  route.proxy = "";
  snprintf(url, sizeof url, "http://127.0.0.1:%d/", route.port);
  return (BlJob){.route = bl_wire_route(wire, &route),
                 .channel = route.websocket,
                 .timeout_s = 60,
                 .idle_timeout_s = -1,
                 .cancel_after_s = -1,
                 .max_frame_bytes = 1000,
                 .max_reply_bytes = 1000};
}

static inline void send_job(BlJob job) {
  bl_wire_submit(wire, &job, &(BlRequest){"GET", url, "/", "", "", 0});
  bl_wire_flush(wire);
}

static inline void accept_connection(void) {
  while ((server = accept(listener, NULL, NULL)) < 0) turn();
  setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

/* Its text lasts until the next call. */
static inline const char *await_request(void) {
  static char request[1024];
  ssize_t size;
  while ((size = recv(server, request, sizeof request - 1, MSG_DONTWAIT)) <= 0) turn();
  request[size] = '\0';
  return request;
}

static inline void close_all(void) {
  bl_wire_close(wire);
  close(server);
  close(listener);
}
