#include "mock/http.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_HEAD_BYTES = 80 << 10, MAX_BODY_BYTES = 256 << 20, KEPT_BODY_BYTES = 64 << 10 };

static int stop_with(HttpReader *reader, int status, const char *problem) {
  reader->problem_status = status;
  reader->problem = problem;
  return -1;
}

static int refuse_large_body(HttpReader *reader) {
  return stop_with(reader, 413, "the request's body is over 256 MiB");
}

static int append_to_head(HttpReader *reader, Buffer *part, const char *bytes, size_t size) {
  buffer_append(part, bytes, size);
  reader->head_bytes += size;
  return reader->head_bytes > MAX_HEAD_BYTES
             ? stop_with(reader, 400, "the request's head is over 80 KiB")
             : 0;
}

static void empty(Buffer *buffer) {
  buffer_reserve(buffer, 1);
  buffer_truncate(buffer, 0);
}

static int on_begin(llhttp_t *parser) {
  HttpReader *reader = parser->data;
  HttpRequest *request = &reader->request;
  if (request->body.capacity > KEPT_BODY_BYTES) buffer_free(&request->body);
  empty(&request->path);
  empty(&request->headers);
  empty(&request->body);
  reader->in_value = false;
  reader->head_bytes = 0;
  return 0;
}

static int on_url(llhttp_t *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  return append_to_head(reader, &reader->request.path, bytes, size);
}

/* Names and values come in pieces; a change from one to the other ends the string before it. */
static void switch_to(HttpReader *reader, bool value) {
  if (reader->in_value != value) buffer_append(&reader->request.headers, "", 1);
  reader->in_value = value;
}

static int on_name(llhttp_t *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  if (parser->flags & F_TRAILING) return 0;
  Buffer *headers = &reader->request.headers;
  switch_to(reader, false);
  if (append_to_head(reader, headers, bytes, size)) return -1;
  for (size_t i = headers->size - size; i < headers->size; i++) {
    headers->data[i] = (char)tolower((unsigned char)headers->data[i]);
  }
  return 0;
}

static int on_value(llhttp_t *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  if (parser->flags & F_TRAILING) return 0;
  switch_to(reader, true);
  return append_to_head(reader, &reader->request.headers, bytes, size);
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

static int on_headers_end(llhttp_t *parser) {
  HttpReader *reader = parser->data;
  HttpRequest *request = &reader->request;
  switch_to(reader, false);
  split_target(request);
  request->method = llhttp_method_name(parser->method);
  request->takes_chunks = parser->http_major == 1 && parser->http_minor >= 1;
  request->keep_alive = request->takes_chunks && llhttp_should_keep_alive(parser);
  if (parser->content_length > MAX_BODY_BYTES) {
    return refuse_large_body(reader);
  }
  parser->upgrade = 0; /* An offer of h2c is declined by answering in HTTP/1.1. */
  const char *expect = http_header(request, "expect");
  if (expect && strcasecmp(expect, "100-continue") == 0) reader->progress = HTTP_READ_CONTINUE;
  return 0;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size) {
  HttpReader *reader = parser->data;
  if (reader->request.body.size + size > MAX_BODY_BYTES) return refuse_large_body(reader);
  buffer_append(&reader->request.body, bytes, size);
  return 0;
}

static int on_end(llhttp_t *parser) {
  ((HttpReader *)parser->data)->progress = HTTP_READ_READY;
  return HPE_PAUSED;
}

void http_reader_init(HttpReader *reader) {
  static const llhttp_settings_t settings = {.on_message_begin = on_begin,
                                             .on_url = on_url,
                                             .on_header_field = on_name,
                                             .on_header_value = on_value,
                                             .on_headers_complete = on_headers_end,
                                             .on_body = on_body,
                                             .on_message_complete = on_end};
  *reader = (HttpReader){0};
  llhttp_init(&reader->parser, HTTP_REQUEST, &settings);
}

HttpProgress http_reader_feed(HttpReader *reader, const char *bytes, size_t size, size_t *used) {
  llhttp_t *parser = &reader->parser;
  parser->data = reader;
  reader->progress = HTTP_READ_MORE;
  llhttp_errno_t result = llhttp_execute(parser, bytes, size);
  *used = result == HPE_PAUSED ? (size_t)(llhttp_get_error_pos(parser) - bytes) : size;
  llhttp_resume(parser);
  if (result == HPE_OK || result == HPE_PAUSED) return reader->progress;
  if (!reader->problem) stop_with(reader, 400, llhttp_get_error_reason(parser));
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
