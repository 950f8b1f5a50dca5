/* The wire thread, as the script thread sees it. Jobs go in with deadlines and stamped events come
 * out. Times are seconds from the wire's origin. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "wire/route.h"

/* ffi:begin */
enum { BL_MAX_HEAD_BYTES = 262144, BL_TRANSFERS_PER_LANE = 32, BL_NO_GATE = -1 };

typedef enum {
  BL_JOB_REQUEST, /* when due, and once it has a slot if it has a `limit`, is sent */
  BL_JOB_TICKET,  /* when due, takes a slot and keeps it until a release */
  BL_JOB_RELEASE, /* when due, frees a slot */
  BL_JOB_BLOCK,   /* takes a slot at once, and frees it when due */
  BL_JOB_CLOSE,   /* when due, drops the jobs up to `stage` that have no slot yet */
  BL_JOB_ABORT,   /* at once, ends all the gate's jobs, and any that come later */
  /* These act at once on a WebSocket channel, as of their due time. */
  BL_JOB_SEND, /* adds messages to its turn */
  BL_JOB_END_TURN,
  BL_JOB_DISCONNECT /* also ends its turn */
} BlJobKind;

typedef struct {
  BlJobKind kind;
  int id;
  int gate;  /* one for each workload; BL_NO_GATE for requests that enter no figure */
  int limit; /* a slot is free while fewer than this are taken; 0: it needs none */
  int stage;
  int route;
  int channel;       /* which of a WebSocket route's connections; a new number opens one */
  int framing;       /* a Framing */
  int cancel_frames; /* 0: never */
  bool urgent;       /* wake the script as soon as it ends */
  bool any_status;   /* frame the body of an error status too */
  bool shortens_vectors;
  double due_s;
  double timeout_s, idle_timeout_s, cancel_after_s; /* negative: never */
  double max_frame_bytes, max_reply_bytes;
} BlJob;

/* SENT: a message has left; `frame_kind` is its mark, and `error_s` its lag. */
typedef enum { BL_EVENT_FRAME, BL_EVENT_SLOT, BL_EVENT_SENT, BL_EVENT_END } BlEventKind;

/* `bytes` holds a frame's name, its data and a NUL, or a BlEnd and the three texts that it
 * measures. */
typedef struct {
  uint8_t kind, frame_kind;
  uint16_t name_size;
  int32_t id, size, data_size; /* size: up to the next event */
  double time_s;
  double error_s; /* how wrong time_s may be */
  char bytes[0];
} BlEvent;

typedef struct {
  const char *kind, *code; /* constants, from cause.h */
  int status, resends, http_version;
  bool sent, connected; /* connected: it opened a connection */
  double ready_s;       /* it was due and had a slot */
  double sent_s, lag_s, connect_s, send_error_s;
  double upload_s;                            /* negative if its last byte was not seen to leave */
  int32_t head_size, body_size, message_size; /* body: an error's start, else the last bytes */
} BlEnd;

typedef struct {
  double longest_gap_s, stalled_s; /* since the last look */
  double cpu_s, started;
  int in_flight, waiting;
  /* For how long so many events lay unread that no request was started; and no reply was read. */
  double held_s, paused_s;
} BlWireState;

typedef struct BlWire BlWire;

/* Only one at a time may have the thread. An inline one does its work in bl_wire_wait instead.
 * NULL, with errno set, if descriptors or threads have run out. */
BlWire *bl_wire_open(int gates, int max_in_flight, bool is_inline);
/* Jobs that were never flushed are never sent. */
void bl_wire_close(BlWire *wire);
/* Adds a way to a server and returns its number, or -1 if there are too many. */
int bl_wire_route(BlWire *wire, const BlRoute *route);
double bl_wire_now(const BlWire *wire);
/* Moves the origin to `delay_s` from now, also for jobs that are not flushed yet. */
void bl_wire_restart_clock(BlWire *wire, double delay_s);
/* Copies a job, and the request if it is one. */
void bl_wire_submit(BlWire *wire, const BlJob *job, const BlRequest *request);
void bl_wire_flush(BlWire *wire);
/* How many of a gate's tickets, and requests with a limit, have left the queue. */
double bl_wire_taken(const BlWire *wire, int gate);
/* The bytes of a gate's large bodies, from their submission until they cannot be resent. */
double bl_wire_body_bytes(const BlWire *wire, int gate);
/* Returns when events have come, on a signal, or after the timeout. */
void bl_wire_wait(BlWire *wire, double timeout_s);
/* The next batch of events, valid until the next call; NULL if there is none. */
const char *bl_wire_events(BlWire *wire, int *count);
/* The offsets of its events, job by job (wire/grouping.h). */
const int *bl_wire_order(const BlWire *wire);
/* What to add to the times in that batch. */
double bl_wire_event_offset(const BlWire *wire);
void bl_wire_state(BlWire *wire, BlWireState *state, bool reset_gaps);
/* ffi:end */
