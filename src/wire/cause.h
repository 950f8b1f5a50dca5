/* Why a transfer ended. The script decides by `kind` and `code`; messages are only for people. */
#pragma once

typedef enum {
  CAUSE_DONE, /* the response came whole, whatever its status */
  CAUSE_CANCELLED,
  CAUSE_ABORTED, /* in flight at an abort */
  CAUSE_UNSENT,  /* its stage was closed, or its gate aborted, first */
  CAUSE_TOO_MANY_IN_FLIGHT,
  CAUSE_DNS,
  CAUSE_REFUSED,
  CAUSE_UNREACHABLE,
  CAUSE_CLOSED, /* a new connection, before the server had read the request */
  CAUSE_PROXY,
  CAUSE_CERTIFICATE,
  CAUSE_CLIENT_CERTIFICATE,
  CAUSE_NOT_TLS,
  CAUSE_HANDSHAKE,
  CAUSE_CONNECT_TIMEOUT,
  CAUSE_IDLE_TIMEOUT,
  CAUSE_TIMEOUT,
  CAUSE_DROPPED,
  CAUSE_CUT_SHORT,
  CAUSE_NOT_HTTP,
  CAUSE_HEADERS_TOO_LARGE,
  CAUSE_FRAME_TOO_LARGE,
  CAUSE_REPLY_TOO_LARGE,
  CAUSE_ENCODING,
  CAUSE_EXHAUSTED, /* descriptors, ports or memory */
  CAUSE_BACKLOG,
  CAUSE_INTERNAL
} Cause;

typedef struct {
  const char *kind;
  const char *code;    /* NULL unless it is a failure */
  const char *message; /* NULL where whoever meets it has better words */
} CauseNames;

extern const CauseNames CAUSES[];

/* For a connection that could not be made, or was lost before any reply. */
Cause cause_of_errno(int number);
