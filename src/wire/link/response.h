/* Reads one HTTP/1.x response into its transfer. It knows no sockets. */
#pragma once

#include <llhttp.h>

#include "wire/link/link.h"

typedef struct {
  llhttp_t parser;
  Transfer *transfer;
  bool in_header_name, in_last_chunk, complete;
  bool upgrades;   /* set by the owner: a 101 is the final response */
  bool keep_alive; /* once complete: the connection can take another request */
  enum { NO_CHUNK_LINE, CHUNK_START, CHUNK_SIZE, CHUNK_LINE_REST } chunk_line;
} Response;

void response_init(Response *response, Transfer *transfer);
/* After these, the response may be `complete`, or the transfer decided. The first returns the bytes
 * that it used. */
size_t response_feed(Response *response, const char *bytes, size_t size);
void response_feed_end(Response *response);
