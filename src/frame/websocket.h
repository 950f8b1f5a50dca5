/* One end of a WebSocket (RFC 6455), from bytes to messages and back. wslay does the framing. It
 * knows no sockets, so the client and the mock share it, and it can be fuzzed alone. */
#pragma once

#include <stdbool.h>
#include <wslay/wslay.h>

#include "frame/framer.h"

enum { WEBSOCKET_KEY_BYTES = 25, WEBSOCKET_ACCEPT_BYTES = 29, WEBSOCKET_REASON_BYTES = 124 };

typedef enum {
  WEBSOCKET_OPEN,
  WEBSOCKET_CLOSED,    /* by the peer: see `close_code` and `close_reason` */
  WEBSOCKET_TOO_LARGE, /* a message is over the limit */
  WEBSOCKET_BROKEN     /* the peer broke the protocol; `close_code` is what we told it */
} WebSocketState;

typedef struct {
  /* Set by the owner. */
  size_t max_message_bytes;
  Buffer *output;  /* gains the bytes to send, pongs and closes included */
  FrameSink *sink; /* takes each whole message; it may send, but not free this */
  void *user;

  WebSocketState state;
  int close_code;
  char close_reason[WEBSOCKET_REASON_BYTES];
  bool had_more; /* than whole messages, in the last feed: a ping, or the start of the next */

  wslay_event_context_ptr context;
  const char *input, *input_end, *after_message;
  Buffer message;
  bool in_control_frame;
  uint64_t payload_left; /* of the data frame under way */
} WebSocket;

void websocket_init(WebSocket *socket, bool is_server);
/* Does nothing for zeroed memory. */
void websocket_free(WebSocket *socket);
WebSocketState websocket_feed(WebSocket *socket, const char *bytes, size_t size);
/* After a close, these do nothing. */
void websocket_send(WebSocket *socket, const char *bytes, size_t size, bool binary);
void websocket_ping(WebSocket *socket);
void websocket_close(WebSocket *socket, int code);

/* The handshake's Sec-WebSocket-Key, and the Sec-WebSocket-Accept that answers one. */
void websocket_new_key(char key[WEBSOCKET_KEY_BYTES]);
void websocket_accept(const char *key, char accept[WEBSOCKET_ACCEPT_BYTES]);
