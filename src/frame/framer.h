/* Cuts a reply's bytes into frames. The frames are the same wherever the reads were cut. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

/* ffi:begin */
typedef enum {
  FRAMING_SSE,
  FRAMING_NDJSON,
  FRAMING_BODY,
  FRAMING_RAW,
  FRAMING_EVENTSTREAM
} Framing;

typedef enum {
  FRAME_DATA,
  FRAME_BINARY,    /* a WebSocket message that is not text */
  FRAME_ERROR,     /* the server's, by the framing's own means; the name is its type */
  FRAME_DAMAGED,   /* the framing is broken, as the data says */
  FRAME_STRAY,     /* SSE lines of no known field, joined with LF */
  FRAME_UNFINISHED /* no terminator came before the end */
} FrameKind;
/* ffi:end */

/* Valid only during the call to the sink. Neither text is NULL or NUL-terminated. */
typedef struct {
  FrameKind kind;
  const char *name; /* the event's type; empty if there is none */
  size_t name_size;
  const char *data;
  size_t size;
} Frame;

typedef void FrameSink(void *user, const Frame *frame);

/* Text that points into the current read for as long as it can, and is copied only to outlive it
 * or to be joined. */
typedef struct {
  const char *text; /* NULL: absent, which differs from empty */
  size_t size;
  Buffer copy;
} FramerField;

typedef struct {
  Framing framing;
  bool shortens_vectors; /* in a body; see frame/vectors.h. Set it after framer_init. */
  size_t max_frame_bytes;
  FrameSink *sink;
  void *user;
  Buffer partial; /* a line whose end has not come, or the body so far */
  FramerField name, data, stray;
  bool damaged;         /* the rest of the stream cannot be cut */
  bool past_first_line; /* only the first line may start with a byte order mark */
  bool after_cr;        /* the last read ended in CR, so a leading LF belongs to it */
  bool had_keep_alive;  /* the last read held a comment, or an empty line that ended no frame */
} Framer;

void framer_init(Framer *framer, Framing framing, size_t max_frame_bytes, FrameSink *sink,
                 void *user);

/* Hands every frame that these bytes complete to the sink. Returns false if a frame is over the
 * limit; the framer may then only be freed. */
bool framer_feed(Framer *framer, const char *bytes, size_t size);

/* Whether the last feed held more than the frames that it completed: a keep-alive, or the start of
 * the next frame. */
bool framer_had_more(const Framer *framer);

/* Hands over what is left. Call it once, and only if the reply ended cleanly. */
void framer_finish(Framer *framer);

void framer_free(Framer *framer);
