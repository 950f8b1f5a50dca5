/* Why a transfer ended. The script decides by `kind` and `code`; messages are only for people. */
#pragma once

/* Each is a name and its CauseNames. */
#define EACH_CAUSE(X)                                                                              \
  X(DONE, "done", NULL, NULL) /* the response came whole, whatever its status */                   \
  X(CANCELLED, "cancelled", NULL, NULL)                                                            \
  X(ABORTED, "aborted", NULL, NULL) /* in flight at an abort */                                    \
  X(UNSENT, "dropped", NULL, NULL)  /* its stage was closed, or its gate aborted, first */         \
  X(TOO_MANY_IN_FLIGHT, "overflow", "too_many_in_flight", NULL)                                    \
  X(DNS, "connect", "dns", NULL)                                                                   \
  X(REFUSED, "connect", "refused", "Connection refused")                                           \
  X(UNREACHABLE, "connect", "unreachable", NULL)                                                   \
  X(CLOSED, "connect", "closed", "the server closed the connection without a reply")               \
  X(PROXY, "connect", "proxy", NULL)                                                               \
  X(CERTIFICATE, "tls", "certificate", NULL)                                                       \
  X(CLIENT_CERTIFICATE, "tls", "client_certificate", NULL)                                         \
  X(NOT_TLS, "tls", "not_tls", NULL)                                                               \
  X(HANDSHAKE, "tls", "handshake", NULL)                                                           \
  X(CONNECT_TIMEOUT, "timeout", "connect_timeout", NULL)                                           \
  X(IDLE_TIMEOUT, "timeout", "idle_timeout", NULL)                                                 \
  X(TIMEOUT, "timeout", "timeout", NULL)                                                           \
  X(DROPPED, "truncated", "dropped",                                                               \
    "the server took the request, then closed the connection without a reply")                     \
  X(CUT_SHORT, "truncated", "cut_short", "the connection closed before the reply was complete")    \
  X(NO_CLOSE, "truncated", "cut_short", NULL) /* of a WebSocket */                                 \
  X(CLOSE_CODE, "server", "close_code", NULL)                                                      \
  X(NOT_UPGRADED, "malformed", "not_upgraded", NULL)                                               \
  X(NOT_WEBSOCKET, "malformed", "not_websocket", NULL)                                             \
  X(NOT_HTTP, "malformed", "not_http", NULL)                                                       \
  X(HEADERS_TOO_LARGE, "malformed", "headers_too_large", NULL)                                     \
  X(FRAME_TOO_LARGE, "malformed", "frame_too_large", NULL)                                         \
  X(REPLY_TOO_LARGE, "malformed", "reply_too_large", NULL)                                         \
  X(ENCODING, "malformed", "encoding",                                                             \
    "the reply's compression is damaged, or is none of gzip, deflate and zstd")                    \
  X(EXHAUSTED, "client", "exhausted", NULL) /* descriptors, ports or memory */                     \
  X(BACKLOG, "client", "backlog",                                                                  \
    "the server hung up while the client was too far behind to read")                              \
  X(INTERNAL, "client", "internal", NULL)

#define CAUSE_ENUMERATOR(name, ...) CAUSE_##name,
typedef enum { EACH_CAUSE(CAUSE_ENUMERATOR) } Cause;

typedef struct {
  const char *kind;
  const char *code;    /* NULL unless it is a failure */
  const char *message; /* NULL where whoever meets it has better words */
} CauseNames;

extern const CauseNames CAUSES[];

/* For a connection that could not be made, or was lost before any reply. */
Cause cause_of_errno(int number);
