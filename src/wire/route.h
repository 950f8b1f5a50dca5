/* What the script says of a server and of a request. C copies what it keeps of either. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* ffi:begin */
enum { BL_MAX_ADDRESSES = 64 };

/* How to reach a server. Any text may be NULL. */
typedef struct {
  const char *host;
  int port, address_count;
  const char *addresses[BL_MAX_ADDRESSES]; /* in numbers, the likeliest first */
  const char *proxy;                       /* NULL: as the environment says; "": none */
  const char *unix_socket;
  const char *cacert, *cert, *key;
  bool tls, insecure, http2;
  bool spread; /* connections go to the addresses in turn */
  bool websocket;
  bool libcurl; /* else the wire's own HTTP/1.1 link, which needs `addresses` */
} BlRoute;

typedef struct {
  const char *method, *url;
  const char *path;    /* with the query, percent-encoded */
  const char *headers; /* "Name: value\r\n" for each, but for Content-Length */
  const char *body;
  size_t body_size;
} BlRequest;

/* On a WebSocket, a request's body is its messages in order of time, each after one of these. */
typedef struct {
  double at_s; /* from the turn's start, or from the due time of a BL_JOB_SEND */
  unsigned size;
  bool binary;
  unsigned char mark; /* comes back when it is sent; not 0 if a figure counts from then */
} BlMessage;
/* ffi:end */
