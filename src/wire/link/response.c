#include "wire/link/response.h"

#include <ctype.h>
#include <string.h>

static int take_header_part(llhttp_t *parser, bool is_name, const char *bytes, size_t size) {
  Response *response = (Response *)parser;
  if (is_name != response->in_header_name)
    transfer_take_head(response->transfer, is_name ? "\r\n" : ": ", 2);
  response->in_header_name = is_name;
  return transfer_take_head(response->transfer, bytes, size) ? HPE_OK : HPE_USER;
}

static int on_header_name(llhttp_t *parser, const char *bytes, size_t size) {
  return take_header_part(parser, true, bytes, size);
}

static int on_header_value(llhttp_t *parser, const char *bytes, size_t size) {
  return take_header_part(parser, false, bytes, size);
}

static int pause_at_chunk_line(llhttp_t *parser) {
  Response *response = (Response *)parser;
  if (response->in_last_chunk) return HPE_OK;
  response->chunk_line = CHUNK_START;
  return HPE_PAUSED;
}

static int on_head_end(llhttp_t *parser) {
  enum { HAS_NO_BODY = 1 };
  Transfer *transfer = ((Response *)parser)->transfer;
  int status = transfer->progress.end.status = parser->status_code;
  transfer->progress.end.http_version = 1;
  transfer_note_arrival(transfer);
  if (status < 200 || strcmp(transfer->job->request.method, "HEAD") == 0) return HAS_NO_BODY;
  return parser->flags & F_CHUNKED ? pause_at_chunk_line(parser) : HPE_OK;
}

static int on_chunk_header(llhttp_t *parser) {
  ((Response *)parser)->in_last_chunk = !parser->content_length;
  return HPE_OK;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t size) {
  return transfer_take_body(((Response *)parser)->transfer, bytes, size) ? HPE_OK : HPE_USER;
}

static int on_message_end(llhttp_t *parser) {
  Response *response = (Response *)parser;
  /* Any other 1xx comes before the real one. */
  response->complete =
      parser->status_code >= 200 || (response->upgrades && parser->status_code == 101);
  response->keep_alive = llhttp_should_keep_alive(parser);
  return response->complete ? HPE_PAUSED : HPE_OK;
}

void response_init(Response *response, Transfer *transfer) {
  static const llhttp_settings_t CALLBACKS = {.on_status = on_header_value,
                                              .on_header_field = on_header_name,
                                              .on_header_value = on_header_value,
                                              .on_headers_complete = on_head_end,
                                              .on_chunk_header = on_chunk_header,
                                              .on_chunk_complete = pause_at_chunk_line,
                                              .on_body = on_body,
                                              .on_message_complete = on_message_end};
  *response = (Response){.transfer = transfer};
  llhttp_init(&response->parser, HTTP_RESPONSE, &CALLBACKS);
  /* A server is measured as it is, however sloppy. */
  response->parser.lenient_flags = LENIENT_HEADERS | LENIENT_CHUNKED_LENGTH | LENIENT_VERSION;
}

/* Some servers pad a chunk's size with spaces, or follow it with a loose extension. llhttp 8 has
 * no switch for that, so of such a line it is shown only the digits. Returns the bytes used. */
static size_t feed_chunk_line(Response *response, const char *bytes, size_t size) {
  size_t digits = 0;
  if (response->chunk_line != CHUNK_LINE_REST) {
    while (digits < size && isxdigit((unsigned char)bytes[digits])) digits++;
    bool stray = digits < size && !strchr(" \t;\r\n", bytes[digits]); /* for llhttp to refuse */
    llhttp_execute(&response->parser, bytes, digits + stray);
    response->chunk_line = digits < size ? CHUNK_LINE_REST : CHUNK_SIZE;
  }
  const char *end = memchr(bytes + digits, '\n', size - digits);
  if (!end) return size;
  response->chunk_line = NO_CHUNK_LINE;
  llhttp_execute(&response->parser, "\r\n", 2);
  return end + 1 - bytes;
}

/* Nearly every read is one whole, plain chunk, which would leave llhttp where it is. Returns the
 * bytes used, or 0 for anything else. */
static size_t take_whole_chunk(Response *response, const char *bytes, size_t size) {
  enum { MAX_DIGITS = 4 };
  size_t digits = 0, length = 0;
  for (; digits < size && digits < MAX_DIGITS && isxdigit((unsigned char)bytes[digits]); digits++)
    length = 16 * length + (bytes[digits] & 15) + (bytes[digits] > '9' ? 9 : 0);
  size_t used = digits + length + 4;
  if (!length || used > size) return 0;
  if (memcmp(bytes + digits, "\r\n", 2) != 0 || memcmp(bytes + used - 2, "\r\n", 2) != 0) return 0;
  if (!transfer_take_body(response->transfer, bytes + digits + 2, length))
    response->parser.error = HPE_USER;
  return used;
}

size_t response_feed(Response *response, const char *bytes, size_t size) {
  llhttp_t *parser = &response->parser;
  const char *end = bytes + size;
  while (bytes < end && !response->complete && !parser->error) {
    size_t used =
        response->chunk_line == CHUNK_START ? take_whole_chunk(response, bytes, end - bytes) : 0;
    if (used) {
      bytes += used;
    } else if (response->chunk_line) {
      bytes += feed_chunk_line(response, bytes, end - bytes);
    } else if (llhttp_execute(parser, bytes, end - bytes) == HPE_PAUSED) {
      bytes = llhttp_get_error_pos(parser);
      llhttp_resume(parser);
    } else {
      bytes = end;
    }
  }
  if (bytes < end) response->keep_alive = false;
  /* The last chunk, or the start of the next. */
  if (parser->flags & F_CHUNKED && response->chunk_line != CHUNK_START)
    transfer_note_other_bytes(response->transfer);
  if (parser->error)
    transfer_decide(response->transfer, CAUSE_NOT_HTTP, "the reply is not valid HTTP/1.1");
  return size - (end - bytes);
}

void response_feed_end(Response *response) {
  if (!response->complete && !response->parser.error) llhttp_finish(&response->parser);
  response->keep_alive = false;
}
