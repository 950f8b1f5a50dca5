#include "wire/link/websocket/channel.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

static const double FAREWELL_S = 1;

static bool is_connected(const Channel *channel) {
  return ev_is_active(&channel->connection.watcher);
}

/* A failed write is left for the next read to explain: the server's close may be waiting there. */
static void flush(Channel *channel) {
  Connection *connection = &channel->connection;
  SocketStatus status = SOCKET_OK;
  if (channel->output.size) {
    size_t written = 0;
    struct iovec parts[] = {{channel->output.data, channel->output.size}, {"", 0}};
    status = connection->pool->functions->write(&connection->socket, parts, &written);
    buffer_consume(&channel->output, written);
  }
  connection_await_room(connection, status == SOCKET_WANTS_WRITE);
}

/* A message counts as sent when it joins the output, so a server that reads slowly is not taken
 * for our lag. */
void channel_send(Channel *channel) {
  Transfer *transfer = channel->transfer;
  Progress *progress = &transfer->progress;
  int64_t now_ns = clock_now_ns(), timed_ns = 0;
  for (Message message; schedule_take(&channel->schedule, now_ns, &message);) {
    websocket_send(&channel->frames, message.bytes, message.head.size, message.head.binary);
    progress->last_send_ns = clock_now_ns();
    BlEvent *sent = outbox_add(transfer->transfers->outbox, BL_EVENT_SENT, transfer->job->spec.id,
                               progress->last_send_ns, 0);
    sent->error_s = (double)(progress->last_send_ns - message.due_ns) / 1e9;
    sent->frame_kind = message.head.mark;
    if (message.head.mark) timed_ns = progress->last_send_ns;
  }
  flush(channel);
  double error_s = timed_ns ? (double)(clock_now_ns() - timed_ns) / 1e9 : 0;
  if (error_s > progress->end.send_error_s) progress->end.send_error_s = error_s;
  progress->next_send_ns = schedule_next_ns(&channel->schedule);
}

/* The turn's clock starts here, so the upgrade is part of connecting. */
static void start_sending(Channel *channel) {
  Transfer *transfer = channel->transfer;
  Progress *progress = &transfer->progress;
  progress->end.status = channel->upgrade.response.parser.status_code;
  if (progress->end.connected) progress->started_ns += channel->connection.wait.total_ns;
  channel->frames.max_message_bytes = (size_t)transfer->job->spec.max_frame_bytes;
  transfer_mark_sent(transfer, clock_now_ns());
  schedule_add(&channel->schedule, &transfer->job->request, progress->sent_ns, false);
  channel_send(channel);
  transfer_confirm_sent(transfer, clock_now_ns());
}

static void on_message(void *user, const Frame *message) {
  Channel *channel = user;
  if (channel->transfer) transfer_take_message(channel->transfer, message);
}

/* Notes why no more can come, for the turn under way or else the next. */
static void note_loss(Channel *channel) {
  const WebSocket *frames = &channel->frames;
  char *words = channel->loss_message;
  const char *when = channel->transfer ? "" : " between turns";
  bool normal = frames->close_code == WSLAY_CODE_NORMAL_CLOSURE ||
                frames->close_code == WSLAY_CODE_NO_STATUS_RCVD;
  if (frames->state == WEBSOCKET_CLOSED) {
    channel->loss = CAUSE_CLOSE_CODE;
    snprintf(words, MESSAGE_BYTES, "the server closed the WebSocket%s with code %d%s%s", when,
             frames->close_code, *frames->close_reason ? ": " : "", frames->close_reason);
  } else if (frames->state == WEBSOCKET_TOO_LARGE) {
    channel->loss = CAUSE_FRAME_TOO_LARGE;
    snprintf(words, MESSAGE_BYTES,
             "a message is over the limit of %.6g MiB; raise target.max_frame_bytes",
             (double)frames->max_message_bytes / 1048576);
  } else if (frames->state == WEBSOCKET_BROKEN) {
    channel->loss = CAUSE_NOT_WEBSOCKET;
    snprintf(words, MESSAGE_BYTES, "the server sent %s",
             frames->close_code == WSLAY_CODE_INVALID_FRAME_PAYLOAD_DATA
                 ? "a text message that is not UTF-8"
                 : "a frame that breaks the WebSocket protocol");
  } else {
    channel->loss = CAUSE_NO_CLOSE;
    snprintf(words, MESSAGE_BYTES, "the WebSocket was cut%s, without a close frame", when);
  }
  if (!channel->transfer) return;
  bool done = frames->state == WEBSOCKET_CLOSED && normal;
  transfer_decide(channel->transfer, done ? CAUSE_DONE : channel->loss, "%s", words);
}

/* Returns false if the connection is of no more use. */
static bool take_bytes(Channel *channel, const char *bytes, size_t size, bool gone) {
  Upgrade *upgrade = &channel->upgrade;
  size_t used = 0;
  if (!upgrade->accepted) {
    used = upgrade_feed(upgrade, bytes, size);
    if (upgrade->accepted) {
      start_sending(channel);
    } else {
      if (gone) upgrade_feed_end(upgrade);
      return !channel->transfer->progress.decided;
    }
  }
  bool open = websocket_feed(&channel->frames, bytes + used, size - used) == WEBSOCKET_OPEN;
  if (channel->frames.had_more) stamps_note_other_bytes(channel->connection.socket.stamps);
  if (gone || !open) note_loss(channel);
  return open && !gone;
}

static void disconnect(Channel *channel) {
  int descriptor = connection_detach(&channel->connection);
  if (descriptor >= 0) close(descriptor);
}

static void on_failed(Connection *connection) {
  transfer_fail(((Channel *)connection)->transfer, connection->socket.cause,
                connection->socket.message);
}

static void on_writable(Connection *connection) {
  flush((Channel *)connection);
}

static void on_readable(Connection *connection) {
  static _Thread_local char bytes[SOCKET_READ_BYTES];
  Channel *channel = (Channel *)connection;
  Transfer *transfer = channel->transfer;
  Socket *socket = &connection->socket;
  size_t size;
  SocketStatus status = connection->pool->functions->read(socket, bytes, &size);
  if (status == SOCKET_FAILED && !channel->upgrade.accepted && !size)
    transfer_decide(transfer, socket->cause, "%s", socket->message);
  bool usable = take_bytes(channel, bytes, size, status == SOCKET_ENDED || status == SOCKET_FAILED);
  bool over = transfer && transfer->progress.decided;
  int64_t end_ns = over ? stamps_arrival(socket->stamps, transfer->progress.last_byte_ns) : 0;
  stamps_settle(socket->stamps);
  flush(channel);
  if (!usable) disconnect(channel);
  if (over) transfer_finish_at(transfer, end_ns);
  if (!usable && ev_is_active(&channel->farewell)) channel_free(channel);
}

const Protocol WEBSOCKET_PROTOCOL = {sizeof(Channel), on_writable, on_readable, on_failed};

void channel_begin_turn(Channel *channel, Transfer *transfer) {
  channel->transfer = transfer;
  if (channel->loss) {
    transfer_fail(transfer, channel->loss, channel->loss_message);
  } else if (channel->upgrade.accepted) {
    start_sending(channel);
  } else {
    char key[WEBSOCKET_KEY_BYTES];
    websocket_new_key(key);
    upgrade_begin(&channel->upgrade, transfer, key, &channel->output);
    channel->frames = (WebSocket){.output = &channel->output, .sink = on_message, .user = channel};
    websocket_init(&channel->frames, false);
    transfer->progress.end.connected = true;
    connection_open(&channel->connection);
  }
}

/* A turn that the script did not end leaves the server in mid-reply, so we hang up. */
void channel_end_turn(Channel *channel) {
  bool whole = channel->upgrade.accepted && channel->transfer->progress.cause == CAUSE_DONE;
  schedule_clear(&channel->schedule);
  channel->transfer = NULL;
  if (whole) return;
  if (channel->upgrade.accepted && is_connected(channel)) {
    websocket_close(&channel->frames, WSLAY_CODE_GOING_AWAY);
    flush(channel);
  }
  disconnect(channel);
  if (channel->loss) return;
  channel->loss = CAUSE_NO_CLOSE;
  snprintf(channel->loss_message, MESSAGE_BYTES, "the WebSocket ended with the turn before");
}

static void on_farewell(struct ev_loop *loop, ev_timer *timer, int events) {
  (void)loop, (void)events;
  channel_free(CONTAINER_OF(timer, Channel, farewell));
}

void channel_release(Channel *channel) {
  if (!is_connected(channel)) {
    channel_free(channel);
    return;
  }
  websocket_close(&channel->frames, WSLAY_CODE_NORMAL_CLOSURE);
  flush(channel);
  ev_timer_init(&channel->farewell, on_farewell, FAREWELL_S, 0);
  ev_timer_start(channel->connection.pool->loop->ev, &channel->farewell);
}

void channel_free(Channel *channel) {
  ev_timer_stop(channel->connection.pool->loop->ev, &channel->farewell);
  LIST_REMOVE(channel, all);
  websocket_free(&channel->frames);
  buffer_free(&channel->output);
  pool_give_back(&channel->connection, false);
}
