/* The HTTP exchange that opens a WebSocket. It knows no sockets. */
#pragma once

#include "frame/websocket.h"
#include "wire/link/response.h"

typedef struct {
  Response response;
  char accept[WEBSOCKET_ACCEPT_BYTES];
  bool accepted;
} Upgrade;

/* Appends the request for the transfer's job to `output`. */
void upgrade_begin(Upgrade *upgrade, Transfer *transfer, const char *key, Buffer *output);
/* Returns the bytes used; the rest are frames. The upgrade may then be `accepted`, or the transfer
 * decided: as done, if the server refused with an error status. */
size_t upgrade_feed(Upgrade *upgrade, const char *bytes, size_t size);
/* The connection has gone: decides the transfer. */
void upgrade_feed_end(Upgrade *upgrade);
