/* What a transfer shares with its link, the part that moves the bytes: libcurl, or a plain socket.
 */
#pragma once

#include "frame/framer.h"
#include "wire/transfers.h"

enum { TAIL_BYTES = 512, MESSAGE_BYTES = 256 };

/* What is known of the request under way; zeroed for each. */
typedef struct {
  BlEnd end;
  bool decided;  /* `end.outcome` and the message are set, whatever the link then says */
  bool starting; /* still inside the call that started it */
  int frames;
  int64_t started_ns, sent_ns, last_byte_ns;
  size_t reply_bytes, tail_size;
} Progress;

/* A link's own state starts with one of these, and serves one request after another. */
struct Transfer {
  Transfers *transfers;
  Route *route;
  Transfer *next, *next_idle;
  Job *job;
  Progress progress;
  Framer framer;
  Buffer head, error_body;
  char tail[TAIL_BYTES], message[MESSAGE_BYTES];
};

struct Link {
  Transfer *(*create)(Transfers *transfers, Route *route); /* zeroed; NULL if it cannot */
  void (*start)(Transfer *transfer);
  void (*stop)(Transfer *transfer); /* at any end; drops a connection that is in mid-reply */
  void (*destroy)(Transfer *transfer);
};

extern const Link CURL_LINK, PLAIN_LINK;

/* `format` may show `amount`. The first decision stands. */
void transfer_decide(Transfer *transfer, BlOutcome outcome, const char *format, double amount);
/* Its first byte leaves at `sent_ns`. Again, it is a resend. */
void transfer_mark_sent(Transfer *transfer, int64_t sent_ns);
/* The call that wrote that byte has returned. */
void transfer_confirm_sent(Transfer *transfer, int64_t now_ns);
void transfer_note_arrival(Transfer *transfer);
/* Both return false once the transfer is decided, and should be ended. */
bool transfer_take_head(Transfer *transfer, const char *bytes, size_t size);
bool transfer_take_body(Transfer *transfer, const char *bytes, size_t size);
/* The response came whole. */
void transfer_complete(Transfer *transfer);
/* Reports the end, now or at the time of the bytes being read. The transfer may then be reused. */
void transfer_finish(Transfer *transfer);
