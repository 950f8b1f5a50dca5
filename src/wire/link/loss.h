/* A connection closed with no reply. If it was dead before the server read the request, sending
 * again hides nothing; if the server read the request and dropped it, that is a failure.
 *
 * TCP tells which: a request that came too late is never acknowledged, or, if it was left unread,
 * is answered with a reset. An orderly close with no reset after it means that all was read. */
#pragma once

#include "wire/link/link.h"

typedef enum { LOSS_DEAD, LOSS_DROPPED, LOSS_UNCLEAR /* a reset may still come */ } Loss;

/* With no descriptor (-1), it goes by how soon after the send the connection closed. */
Loss loss_judge(const Transfer *transfer, int descriptor);

/* Zeroed memory is an inactive one. */
typedef struct {
  ev_timer timer, release;
  Transfer *transfer;
  int descriptor;
} LossWatch;

/* For a reused connection: resends the transfer or fails it, once the loss is clear.
 * It takes the descriptor, which may be -1. The link's `stop` must call loss_cancel. */
void loss_settle(LossWatch *watch, Transfer *transfer, int descriptor);
/* For a request that has all left: lets a large body go as soon as no loss would have it resent.
 * The descriptor, which may be -1, is only looked at. Call loss_cancel before any resend. */
void loss_release_body(LossWatch *watch, Transfer *transfer, int descriptor);
void loss_cancel(LossWatch *watch);
