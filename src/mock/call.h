/* One request while it is being looked at, and the server that it came to. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "mock/batch.h"
#include "mock/peer.h"

typedef struct {
  MockOptions options;
  Timers timers;
  Peers peers;
  Engine engine;
  Batch batch;
  Vocabulary *vocabulary;
  FILE *log;
  Buffer out; /* whatever is being written; empty between callbacks */
  int64_t started_ns;
  int64_t jobs_seen;
  uint64_t token_secret;
} Server;

/* What a family of routes has in common. */
typedef struct {
  const char *key_header; /* where a key may stand, besides "Authorization: Bearer" */
  void (*write_error)(Buffer *out, int status, const char *message);
} Dialect;

enum { CALL_TEXT_BYTES = 512 };

typedef struct {
  Server *server;
  Peer *peer;
  const HttpRequest *http;
  Tunnel *tunnel; /* of an event on a WebSocket */
  int64_t arrived_ns;
  json_t *body;               /* an object, or NULL */
  char name[CALL_TEXT_BYTES]; /* what the route's * matched */
  const char *content_type;   /* of the reply in server->out */
  int refusal;                /* an HTTP status; 0 while all is well */
  char complaint[CALL_TEXT_BYTES];
} Call;

/* Only the first refusal counts, so readers may go on without checking. */
void call_refuse(Call *call, int status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* These read a field of `object`, which may be NULL. Null counts as absent, and a value of the
 * wrong type refuses the call. */
const char *call_text(Call *call, const json_t *object, const char *key);
bool call_flag(Call *call, const json_t *object, const char *key, bool absent);
int call_count(Call *call, const json_t *object, const char *key, int absent);
