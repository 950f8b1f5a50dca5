/* A WebSocket on which the client sends JSON events and the mock plays replies, one at a time. What
 * a protocol writes is sent as one message for each line. */
#pragma once

#include "frame/websocket.h"
#include "mock/job.h"

typedef struct Talk Talk;

typedef struct {
  size_t size; /* of the protocol's state, which starts with a Talk */
  void (*greet)(Talk *talk, Buffer *out);
  /* A refusal of the call is sent as an error event. */
  void (*hear)(Talk *talk, Call *event, Buffer *out);
  void (*write_error)(const Talk *talk, const char *message, Buffer *out);
} Conversation;

struct Talk {
  Tunnel tunnel;
  const Conversation *conversation;
  Server *server;
  Peer *peer;
  const HttpRequest *http;
  WebSocket frames;
  Timer ping;
  json_t *memory; /* an object, for the protocol */
  Job *reply;     /* while one is under way; see conversation_reply */
};

extern const Conversation REALTIME;

/* False if it refused the call. */
bool conversation_open(Call *call, const Conversation *conversation);
/* Plays a reply to `talk->memory`, as if that were a request's body. The protocol's `read` must set
 * the talk's `reply`, and its last event clear it. */
void conversation_reply(Talk *talk, Call *event, const Protocol *protocol);
