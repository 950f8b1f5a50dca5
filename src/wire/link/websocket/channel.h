/* One WebSocket connection, and the turn that it carries now. Between turns it answers pings, and
 * discards messages. */
#pragma once

#include "wire/link/connection.h"
#include "wire/link/websocket/schedule.h"
#include "wire/link/websocket/upgrade.h"

typedef struct Channel {
  Connection connection;
  Transfer *transfer; /* NULL between turns */
  Upgrade upgrade;
  WebSocket frames;
  Schedule schedule;
  Buffer output; /* not yet with the kernel */
  /* Once it can carry no more turns: what the next one would fail with. */
  Cause loss;
  char loss_message[MESSAGE_BYTES];
  ev_timer farewell; /* active once it is released, while the server has time to close too */
  LIST_ENTRY(Channel) all;
} Channel;

extern const Protocol WEBSOCKET_PROTOCOL;

/* Opens the connection if this is its first turn. */
void channel_begin_turn(Channel *channel, Transfer *transfer);
void channel_end_turn(Channel *channel);
/* Sends the turn's messages that are due. */
void channel_send(Channel *channel);
/* Says goodbye, and frees it soon. It must carry no turn. */
void channel_release(Channel *channel);
void channel_free(Channel *channel);
