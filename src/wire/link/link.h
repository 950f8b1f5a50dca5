/* A link moves a transfer's bytes: our own HTTP/1.1, WebSocket or libcurl. This is all they share.
 * A new transport is one more Link; a new layer under ours is one more SocketFunctions. */
#pragma once

#include "base/decompressor.h"
#include "frame/framer.h"
#include "wire/transfer.h"

enum { TAIL_BYTES = 512, MESSAGE_BYTES = 256 };
/* A request up to this size fits any congestion window, so it leaves as it is written. */
enum { SMALL_REQUEST_BYTES = 8192 };

typedef struct {
  /* Gives the transfer a carrier and sends it. Called again, after `stop`, for a resend. */
  void (*start)(Transfer *transfer);
  /* Takes the carrier back; a connection that is in mid-reply is dropped. */
  void (*stop)(Transfer *transfer);
  void (*close)(Route *route);
  /* A two-way link has these too. The first is called at `next_send_ns`. */
  void (*send_due)(Transfer *transfer);
  void (*follow_up)(Route *route, const Job *job);
} Link;

/* A way to one server. A link's own state for it starts with one of these. */
struct Route {
  const Link *link;
  Loop *loop;
};

/* These run on the script thread, which may read files. */
Route *http1_open_route(Loop *loop, const BlRoute *settings);
Route *websocket_open_route(Loop *loop, const BlRoute *settings);
Route *libcurl_open_route(Loop *loop, const BlRoute *settings);

/* What is known of the request under way; zeroed for each. */
typedef struct {
  BlEnd end;
  Cause cause;
  bool decided;  /* `cause` and the message are set, whatever the link then says */
  bool starting; /* still inside the call that started it */
  bool has_body;
  int frames;
  /* Copied from the job, which would be one more place in memory for each frame to fetch. */
  int id, cancel_frames;
  double max_reply_bytes;
  int64_t started_ns, sent_ns, last_byte_ns;
  int64_t attempt_ns;                 /* as sent_ns, but of the latest resend */
  int64_t paused_before_ns;           /* the transfers' paused_ns at its start */
  int64_t last_send_ns, next_send_ns; /* of messages; INT64_MAX if none is to come */
  size_t reply_bytes;
} Progress;

struct Transfer {
  Transfers *transfers;
  Transfer *next, *next_idle;
  Job *job;
  Route *route;
  void *carrier; /* the link's: a connection, or a libcurl handle */
  Progress progress;
  Decompressor *decompressor;
  Framer framer;
  Buffer head, error_body;
  char tail[TAIL_BYTES]; /* a ring of the reply's last bytes */
  char message[MESSAGE_BYTES];
};

/* The first decision stands. The message is used if the cause has none of its own. */
void transfer_decide(Transfer *transfer, Cause cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Decides and finishes. */
void transfer_fail(Transfer *transfer, Cause cause, const char *message);
/* Its first byte leaves at `sent_ns`. Again, it is a resend. */
void transfer_mark_sent(Transfer *transfer, int64_t sent_ns);
/* The call that first wrote that byte has returned. */
void transfer_confirm_sent(Transfer *transfer, int64_t now_ns);
/* Its last byte has left. */
void transfer_mark_uploaded(Transfer *transfer);
void transfer_note_arrival(Transfer *transfer);
/* The read also holds bytes of no whole frame: see stamps_note_other_bytes. */
void transfer_note_other_bytes(Transfer *transfer);
/* Both return false once the transfer is decided, and should be ended. */
bool transfer_take_head(Transfer *transfer, const char *bytes, size_t size);
bool transfer_take_body(Transfer *transfer, const char *bytes, size_t size);
/* A frame that the link has cut itself. The script is woken, since it may answer. */
void transfer_take_message(Transfer *transfer, const Frame *message);
/* The response came whole. */
void transfer_complete(Transfer *transfer);
/* Reports the end, now or at the time of the bytes being read. The transfer may then be reused. */
void transfer_finish(Transfer *transfer);
void transfer_finish_at(Transfer *transfer, int64_t end_ns);
