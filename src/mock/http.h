/* Reads HTTP/1.x requests from bytes. It knows no sockets, so it can be tested and fuzzed alone. */
#pragma once

#include <llhttp.h>
#include <stdbool.h>

#include "base/buffer.h"

typedef struct {
  const char *method;
  Buffer path;       /* percent-decoded, without the query */
  const char *query; /* what follows "?", or "" */
  Buffer headers;    /* "name\0value\0" for each; names in lower case */
  Buffer body;
  bool keep_alive;
  bool takes_chunks; /* false for HTTP/1.0 */
} HttpRequest;

typedef enum {
  HTTP_READ_MORE,
  HTTP_READ_CONTINUE, /* the client waits for "100 Continue" before it sends the body */
  HTTP_READ_READY,    /* `request` is whole, and valid until the next feed */
  HTTP_READ_BAD,      /* see `problem`; the reader cannot go on */
} HttpProgress;

typedef struct {
  llhttp_t parser;
  HttpRequest request;
  HttpProgress progress;
  bool in_value;
  size_t head_bytes;
  const char *problem;
  int problem_status;
} HttpReader;

void http_reader_init(HttpReader *reader);
/* Takes bytes up to the end of one request, and sets `used` to their number. `size` is not 0. */
HttpProgress http_reader_feed(HttpReader *reader, const char *bytes, size_t size, size_t *used);
void http_reader_free(HttpReader *reader);

/* Steps through the headers: start with `*name` NULL. */
bool http_next_header(const HttpRequest *request, const char **name, const char **value);
/* `name` is in lower case. NULL when absent. */
const char *http_header(const HttpRequest *request, const char *name);
