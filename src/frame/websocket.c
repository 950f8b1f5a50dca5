#include "frame/websocket.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/hash.h"
#include "base/openssl.h"

/* A peer that pings and never reads gets no more pongs once this much waits for it. */
enum { MAX_OUTPUT_FOR_PONGS = 1 << 20, KEPT_MESSAGE_BYTES = 64 << 10 };

/* Each frame of a client needs a fresh mask, which is not worth a system call. */
static void fill_randomly(uint8_t *bytes, size_t size) {
  static _Thread_local uint8_t pool[256];
  static _Thread_local size_t left;
  if (left < size && getrandom(pool, left = sizeof pool, 0) < 0) abort();
  memcpy(bytes, pool + (left -= size), size);
}

static int make_mask(wslay_event_context_ptr context, uint8_t *mask, size_t size, void *user) {
  (void)context, (void)user;
  fill_randomly(mask, size);
  return 0;
}

/* wslay checks a close frame's reason wrongly if it comes in pieces, and not at all if those are
 * single bytes. So it gets a frame's start and a close frame that way, and the code always counts.
 */
static ssize_t take_input(wslay_event_context_ptr context, uint8_t *room, size_t size, int flags,
                          void *user) {
  (void)flags;
  WebSocket *socket = user;
  size_t left = socket->state == WEBSOCKET_OPEN ? socket->input_end - socket->input : 0;
  if (!left) {
    wslay_event_set_error(context, WSLAY_ERR_WOULDBLOCK);
    return -1;
  }
  if (size > left) size = left;
  if (size > socket->payload_left) size = socket->payload_left ? socket->payload_left : 1;
  memcpy(room, socket->input, size);
  socket->input += size;
  return (ssize_t)size;
}

static ssize_t give_output(wslay_event_context_ptr context, const uint8_t *bytes, size_t size,
                           int flags, void *user) {
  (void)context, (void)flags;
  buffer_append(((WebSocket *)user)->output, bytes, size);
  return (ssize_t)size;
}

static void on_frame_start(wslay_event_context_ptr context,
                           const struct wslay_event_on_frame_recv_start_arg *frame, void *user) {
  WebSocket *socket = user;
  socket->in_control_frame = wslay_is_ctrl_frame(frame->opcode);
  socket->payload_left = socket->in_control_frame ? 0 : frame->payload_length;
  if (socket->in_control_frame || socket->state != WEBSOCKET_OPEN) return;
  if (frame->payload_length + socket->message.size > socket->max_message_bytes) {
    socket->state = WEBSOCKET_TOO_LARGE;
    wslay_event_queue_close(context, WSLAY_CODE_MESSAGE_TOO_BIG, NULL, 0);
  }
}

static void on_chunk(wslay_event_context_ptr context,
                     const struct wslay_event_on_frame_recv_chunk_arg *chunk, void *user) {
  (void)context;
  WebSocket *socket = user;
  if (socket->in_control_frame || socket->state != WEBSOCKET_OPEN) return;
  socket->payload_left -= chunk->data_length;
  buffer_append(&socket->message, chunk->data, chunk->data_length);
}

static void on_message(wslay_event_context_ptr context,
                       const struct wslay_event_on_msg_recv_arg *message, void *user) {
  (void)context;
  WebSocket *socket = user;
  if (socket->state != WEBSOCKET_OPEN) return;
  socket->had_more |= wslay_is_ctrl_frame(message->opcode);
  if (message->opcode == WSLAY_CONNECTION_CLOSE) {
    socket->state = WEBSOCKET_CLOSED;
    socket->close_code = message->status_code ? message->status_code : WSLAY_CODE_NO_STATUS_RCVD;
    if (message->msg_length > 2) {
      snprintf(socket->close_reason, sizeof socket->close_reason, "%.*s",
               (int)message->msg_length - 2, (const char *)message->msg + 2);
    }
  } else if (!wslay_is_ctrl_frame(message->opcode)) {
    Buffer *whole = &socket->message;
    FrameKind kind = message->opcode == WSLAY_BINARY_FRAME ? FRAME_BINARY : FRAME_DATA;
    socket->sink(socket->user, &(Frame){kind, "", 0, whole->size ? whole->data : "", whole->size});
    socket->after_message = socket->input;
    whole->size = 0;
    if (whole->capacity > KEPT_MESSAGE_BYTES) buffer_free(whole);
  }
}

void websocket_init(WebSocket *socket, bool is_server) {
  static const struct wslay_event_callbacks CALLBACKS = {.recv_callback = take_input,
                                                         .send_callback = give_output,
                                                         .genmask_callback = make_mask,
                                                         .on_frame_recv_start_callback =
                                                             on_frame_start,
                                                         .on_frame_recv_chunk_callback = on_chunk,
                                                         .on_msg_recv_callback = on_message};
  if ((is_server ? wslay_event_context_server_init
                 : wslay_event_context_client_init)(&socket->context, &CALLBACKS, socket))
    abort(); /* out of memory */
  /* wslay would allocate for each fragment, however small. */
  wslay_event_config_set_no_buffering(socket->context, 1);
  wslay_event_config_set_max_recv_msg_length(socket->context, UINT64_MAX);
}

void websocket_free(WebSocket *socket) {
  if (socket->context) wslay_event_context_free(socket->context);
  buffer_free(&socket->message);
}

WebSocketState websocket_feed(WebSocket *socket, const char *bytes, size_t size) {
  if (socket->state != WEBSOCKET_OPEN) return socket->state;
  socket->input = socket->after_message = bytes;
  socket->input_end = bytes + size;
  socket->had_more = false;
  bool reads = true;
  while (reads && socket->state == WEBSOCKET_OPEN && socket->input < socket->input_end)
    reads = !wslay_event_recv(socket->context) && wslay_event_want_read(socket->context);
  socket->had_more |= socket->after_message < socket->input_end;
  size_t waiting = socket->output->size;
  wslay_event_send(socket->context);
  if (waiting > MAX_OUTPUT_FOR_PONGS) buffer_truncate(socket->output, waiting);
  if (!reads && socket->state == WEBSOCKET_OPEN) {
    socket->state = WEBSOCKET_BROKEN;
    socket->close_code = wslay_event_get_status_code_sent(socket->context);
  }
  return socket->state;
}

static void send_frame(WebSocket *socket, uint8_t opcode, const char *bytes, size_t size) {
  struct wslay_event_msg message = {opcode, (const uint8_t *)bytes, size};
  if (!wslay_event_queue_msg(socket->context, &message)) wslay_event_send(socket->context);
}

void websocket_send(WebSocket *socket, const char *bytes, size_t size, bool binary) {
  send_frame(socket, binary ? WSLAY_BINARY_FRAME : WSLAY_TEXT_FRAME, bytes, size);
}

void websocket_ping(WebSocket *socket) {
  send_frame(socket, WSLAY_PING, "", 0);
}

void websocket_close(WebSocket *socket, int code) {
  if (!wslay_event_queue_close(socket->context, code, NULL, 0)) wslay_event_send(socket->context);
}

void websocket_new_key(char key[WEBSOCKET_KEY_BYTES]) {
  uint8_t nonce[16];
  fill_randomly(nonce, sizeof nonce);
  bl_base64((uint8_t *)key, (const char *)nonce, sizeof nonce);
}

void websocket_accept(const char *key, char accept[WEBSOCKET_ACCEPT_BYTES]) {
  char joined[64];
  uint8_t digest[SHA_DIGEST_LENGTH];
  int size = snprintf(joined, sizeof joined, "%.24s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
  openssl()->SHA1((const uint8_t *)joined, size, digest);
  bl_base64((uint8_t *)accept, (const char *)digest, sizeof digest);
}
