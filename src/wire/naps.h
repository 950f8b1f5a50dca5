/* How long the loop may leave its sockets unread.
 *
 * Waking for each frame costs more than reading it, and the kernel stamps frames whenever we come.
 * So among many long streams the loop naps, for a small part of the time between one stream's
 * frames. Frames that wait together share a stamp, so the naps are shorter while any do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Zeroed memory is the state at the start. */
typedef struct {
  int64_t counted_from_ns, frames, ends;
  bool short_one_ended;
  int64_t frame_ns; /* from one frame to the next in the last count; 0 if its replies were short */
  int streams;      /* the fewest that were open since then */
  int64_t merged_ns;
  bool merges_recur; /* their last two waves came 0.1 to 1 s apart */
} Naps;

static inline void naps_note_frame(Naps *naps) {
  naps->frames++;
}

void naps_note_end(Naps *naps, int frames);
/* Call it after each turn, with the `merged_ns` of its Stamps. */
void naps_note_turn(Naps *naps, int64_t now_ns, int streams, int64_t merged_ns);
/* While frames come one by one, their stamps are exact however late we read them. */
bool naps_are_calm(const Naps *naps, int64_t now_ns);
/* 0 if a nap is not worth it. */
int64_t naps_length_ns(const Naps *naps, int64_t now_ns);
