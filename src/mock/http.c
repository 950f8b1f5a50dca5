#include "mock/http.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_BODY_BYTES = 256 << 20, KEPT_BODY_BYTES = 64 << 10 };

static int stop_with(HttpReader *reader, int status, const char *problem) {
  reader->problem_status = status;
  reader->problem = problem;
  return -1;
}

static int refuse_large_body(HttpReader *reader) {
  return stop_with(reader, 413, "the request's body is over 256 MiB");
}

static void pause_with(HttpReader *reader, HttpProgress progress) {
  reader->progress = progress;
  http_parser_pause(&reader->parser, 1);
}

static void empty(Buffer *buffer) {
  buffer_reserve(buffer, 1);
  buffer_truncate(buffer, 0);
}

static int on_begin(http_parser *parser) {
  HttpReader *reader = parser->data;
  HttpRequest *request = &reader->request;
  if (request->body.capacity > KEPT_BODY_BYTES) buffer_free(&request->body);
  empty(&request->path);
  empty(&request->headers);
  empty(&request->body);
  reader->in_value = false;
  return 0;
}

static int on_url(http_parser *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  buffer_append(&reader->request.path, bytes, size);
  return 0;
}

/* Names and values come in pieces; a change from one to the other ends the string before it. */
static void switch_to(HttpReader *reader, bool value) {
  if (reader->in_value != value) buffer_append(&reader->request.headers, "", 1);
  reader->in_value = value;
}

static int on_name(http_parser *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  if (parser->flags & F_TRAILING) return 0;
  Buffer *headers = &reader->request.headers;
  switch_to(reader, false);
  buffer_append(headers, bytes, size);
  for (size_t i = headers->size - size; i < headers->size; i++) {
    headers->data[i] = (char)tolower((unsigned char)headers->data[i]);
  }
  return 0;
}

static int on_value(http_parser *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  if (parser->flags & F_TRAILING) return 0;
  if (memchr(bytes, '\0', size)) return stop_with(reader, 400, "a header holds a NUL byte");
  switch_to(reader, true);
  buffer_append(&reader->request.headers, bytes, size);
  return 0;
}

/* Cuts the query off the path and decodes %XX, both in place. */
static void split_target(HttpRequest *request) {
  char *path = request->path.data;
  char *mark = strchr(path, '?');
  request->query = mark ? mark + 1 : "";
  if (mark) *mark = '\0';
  char *to = path;
  for (const char *from = path; *from; from++) {
    if (*from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2])) {
      *to++ = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
      from += 2;
    } else {
      *to++ = *from;
    }
  }
  *to = '\0';
  request->path.size = strlen(path);
}

static int on_headers_end(http_parser *parser) {
  HttpReader *reader = parser->data;
  HttpRequest *request = &reader->request;
  switch_to(reader, false);
  split_target(request);
  request->method = http_method_str(parser->method);
  request->takes_chunks = parser->http_major == 1 && parser->http_minor >= 1;
  request->keep_alive = request->takes_chunks && http_should_keep_alive(parser);
  if (parser->content_length != ULLONG_MAX && parser->content_length > MAX_BODY_BYTES) {
    return refuse_large_body(reader);
  }
  parser->upgrade = 0; /* An offer of h2c is declined by answering in HTTP/1.1. */
  const char *expect = http_header(request, "expect");
  if (expect && strcasecmp(expect, "100-continue") == 0) reader->progress = HTTP_READ_CONTINUE;
  return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  if (reader->request.body.size + size > MAX_BODY_BYTES) return refuse_large_body(reader);
  buffer_append(&reader->request.body, bytes, size);
  return 0;
}

static int on_end(http_parser *parser) {
  pause_with(parser->data, HTTP_READ_READY);
  return 0;
}

void http_reader_init(HttpReader *reader) {
  *reader = (HttpReader){0};
  http_parser_init(&reader->parser, HTTP_REQUEST);
}

HttpProgress http_reader_feed(HttpReader *reader, const char *bytes, size_t size, size_t *used) {
  static const http_parser_settings settings = {.on_message_begin = on_begin,
                                                .on_url = on_url,
                                                .on_header_field = on_name,
                                                .on_header_value = on_value,
                                                .on_headers_complete = on_headers_end,
                                                .on_body = on_body,
                                                .on_message_complete = on_end};
  http_parser *parser = &reader->parser;
  parser->data = reader;
  reader->progress = HTTP_READ_MORE;
  *used = http_parser_execute(parser, &settings, bytes, size);
  if (HTTP_PARSER_ERRNO(parser) == HPE_PAUSED) http_parser_pause(parser, 0);
  if (HTTP_PARSER_ERRNO(parser) == HPE_OK) return reader->progress;
  if (!reader->problem) stop_with(reader, 400, http_errno_description(HTTP_PARSER_ERRNO(parser)));
  return HTTP_READ_BAD;
}

void http_reader_free(HttpReader *reader) {
  buffer_free(&reader->request.path);
  buffer_free(&reader->request.headers);
  buffer_free(&reader->request.body);
}

bool http_next_header(const HttpRequest *request, const char **name, const char **value) {
  const char *end = request->headers.data + request->headers.size;
  *name = *name ? *value + strlen(*value) + 1 : request->headers.data;
  if (*name >= end) return false;
  *value = *name + strlen(*name) + 1;
  return *value < end;
}

const char *http_header(const HttpRequest *request, const char *name) {
  const char *found = NULL;
  const char *value = NULL;
  while (http_next_header(request, &found, &value)) {
    if (strcmp(found, name) == 0) return value;
  }
  return NULL;
}
