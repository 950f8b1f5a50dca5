#include "mock/conversation.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "mock/emit.h"
#include "mock/playback.h"
#include "mock/request_log.h"

enum { MAX_MESSAGE_BYTES = 32 << 20 };

static void write_lines(Tunnel *tunnel, const char *bytes, size_t size) {
  WebSocket *frames = &((Talk *)tunnel)->frames;
  const char *end = bytes + size;
  for (const char *stop; (stop = memchr(bytes, '\n', end - bytes)); bytes = stop + 1) {
    websocket_send(frames, bytes, stop - bytes, false);
  }
  if (bytes == end) return;
  /* Half a line is the fault `truncate`, which leaves the frame short too. */
  websocket_send(frames, bytes, end - bytes, false);
  buffer_truncate(frames->output, frames->output->size - 1);
}

static void send_output(Talk *talk) {
  Buffer *out = &talk->server->out;
  peer_write(talk->peer, out->data, out->size);
  buffer_truncate(out, 0);
}

static void on_message(void *user, const Frame *message) {
  Talk *talk = user;
  Buffer *out = &talk->server->out;
  Call event = {talk->server,
                talk->peer,
                talk->http,
                &talk->tunnel,
                .arrived_ns = clock_now_ns(),
                .body = json_loadb(message->data, message->size, 0, NULL)};
  request_log_write(&event, false);
  if (call_text(&event, event.body, "type")) {
    talk->conversation->hear(talk, &event, out);
  } else {
    call_refuse(&event, 400, "an event must be a JSON object with a 'type'");
  }
  if (event.refusal) talk->conversation->write_error(talk, event.complaint, out);
  send_output(talk);
  json_decref(event.body);
}

static void take(Tunnel *tunnel, const char *bytes, size_t size) {
  Talk *talk = (Talk *)tunnel;
  if (websocket_feed(&talk->frames, bytes, size) == WEBSOCKET_OPEN) {
    peer_flush(talk->peer);
  } else {
    peer_drop_reply(talk->peer);
    peer_abort(talk->peer, false);
  }
}

/* A reply that ends without its last event has met a fault, and takes the connection along. */
static void end_reply(Tunnel *tunnel) {
  Talk *talk = (Talk *)tunnel;
  if (talk->reply) websocket_close(&talk->frames, WSLAY_CODE_NORMAL_CLOSURE);
  talk->reply = NULL;
  peer_flush(talk->peer);
}

static void on_ping(void *user) {
  Talk *talk = user;
  if (peer_backlog(talk->peer) == 0) websocket_ping(&talk->frames);
  peer_flush(talk->peer);
  timers_set(&talk->server->timers, &talk->ping, clock_now_ns() + talk->server->options.ping_ns);
}

static void free_talk(Tunnel *tunnel) {
  Talk *talk = (Talk *)tunnel;
  timers_cancel(&talk->server->timers, &talk->ping);
  websocket_free(&talk->frames);
  json_decref(talk->memory);
  free(talk);
}

bool conversation_open(Call *call, const Conversation *conversation) {
  const char *key = http_header(call->http, "sec-websocket-key");
  if (!key) {
    call_refuse(call, 426, "%s takes a WebSocket", call->http->path.data);
    return false;
  }
  Talk *talk = xcalloc(1, conversation->size);
  *talk = (Talk){{take, write_lines, end_reply, free_talk},
                 conversation,
                 call->server,
                 call->peer,
                 call->http,
                 .ping = {.fire = on_ping, .user = talk},
                 .memory = json_object()};
  talk->frames = (WebSocket){MAX_MESSAGE_BYTES, peer_upgrade(call->peer, &talk->tunnel), on_message,
                             .user = talk};
  websocket_init(&talk->frames, true);
  char accept[WEBSOCKET_ACCEPT_BYTES];
  websocket_accept(key, accept);
  emit(talk->frames.output,
       "HTTP/1.1 101 Switching Protocols\r\nServer: benchlua-mock\r\nUpgrade: websocket\r\n"
       "Connection: Upgrade\r\nSec-WebSocket-Accept: %r\r\n\r\n",
       accept);
  conversation->greet(talk, &call->server->out);
  send_output(talk);
  call->server->options.ping_ns ? on_ping(talk) : peer_flush(talk->peer);
  return true;
}

void conversation_reply(Talk *talk, Call *event, const Protocol *protocol) {
  if (talk->reply) call_refuse(event, 400, "a response is already in progress");
  if (event->refusal) return;
  send_output(talk);
  json_t *heard = event->body;
  event->body = json_deep_copy(talk->memory);
  if (!playback_start(event, protocol)) talk->reply = NULL;
  json_decref(event->body);
  event->body = heard;
}
