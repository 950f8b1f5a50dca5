/* When bytes reached the kernel, and how wrong that time may be.
 *
 * The kernel stamps each TCP segment. Our own reads get the stamp with the bytes, and a peek before
 * libcurl reads gives that of the first. That is exact if the read takes one segment. Segments that
 * wait unread share one stamp, so a frame among them is only known to have come after the socket
 * was last seen empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "wire/wire.h"

typedef struct {
  bool by_record; /* libcurl reads TLS one record at a time, however many have merged */
  int64_t last_stamp_ns;
  int64_t unread_since_ns; /* set while merged segments are still being read */
  uint32_t segments;       /* the kernel's count at our last question */
  uint32_t stamps_seen;    /* since then */
} SocketStamps;

typedef struct {
  int64_t wall_to_monotonic_ns, wall_stepped_ns;
  int64_t seen_empty_ns; /* a socket that is readable now was empty then, or later */
  int64_t single_ns;     /* the stamp of the latest frame that is known to have come by itself */
  int64_t merged_ns;     /* when a frame last had a stamp that may be noticeably wrong */
  /* The read, or call into libcurl, that is under way. */
  SocketStamps *socket; /* NULL unless it is a read with a kernel stamp */
  int descriptor;
  int64_t stamp_ns;
  int pieces;    /* frames, and runs of other bytes */
  Buffer frames; /* their events, whose error is known only afterwards */
} Stamps;

/* Kernel stamps are wall-clock times: call this after each wait. Returns the monotonic time. */
int64_t stamps_sync_clocks(Stamps *stamps);
void stamps_peek(Stamps *stamps, SocketStamps *socket, int descriptor);
/* As recv; the stamp is that of the last segment read. */
ssize_t stamps_read(Stamps *stamps, SocketStamps *socket, int descriptor, void *bytes, size_t size);
/* The time of the bytes that the link is handing over, for a request sent at `sent_ns`. */
int64_t stamps_arrival(Stamps *stamps, int64_t sent_ns);
void stamps_note_frame(Stamps *stamps, BlEvent *frame, int64_t sent_ns);
/* The read also holds bytes of no whole frame, such as a keep-alive. They may have come in a
 * segment of their own, whose stamp a frame then has. */
void stamps_note_other_bytes(Stamps *stamps);
/* After each read or call into libcurl: sets the error of the frames that it produced. */
void stamps_settle(Stamps *stamps);
