#include "wire/naps.h"

#include <sys/param.h>

#include "base/clock.h"

static const int64_t LONGEST_NAP_NS = 250 * NS_PER_US, LONGEST_CALM_NAP_NS = NS_PER_MS;
static const int64_t COUNT_NS = 50 * NS_PER_MS;
static const int64_t SHORT_WATCH_NS = 100 * NS_PER_MS, LONG_WATCH_NS = NS_PER_S;
enum { NAPS_PER_FRAME_GAP = 20, FRAMES_PER_NAP = 2, FRAMES_PER_END = 16 };

void naps_note_end(Naps *naps, int frames) {
  naps->ends++;
  naps->short_one_ended |= frames <= FRAMES_PER_END;
}

/* Replies of one length end in waves, and their last frames merge. Where those waves are more than
 * a second apart, watching for a second after each would catch nothing. */
static void note_merge(Naps *naps, int64_t merged_ns) {
  int64_t gap_ns = merged_ns - naps->merged_ns;
  if (gap_ns > SHORT_WATCH_NS) naps->merges_recur = gap_ns <= LONG_WATCH_NS;
  naps->merged_ns = merged_ns;
}

void naps_note_turn(Naps *naps, int64_t now_ns, int streams, int64_t merged_ns) {
  note_merge(naps, merged_ns);
  naps->streams = MIN(naps->streams, streams);
  int64_t span_ns = now_ns - naps->counted_from_ns;
  if (span_ns < COUNT_NS) return;
  /* A nap delays the request that follows a reply, which matters only if replies are short. Those
   * that end together are no shorter for that. If their last frames merge, though, a nap would
   * loosen the stamps of the whole wave. */
  int64_t ends = naps_are_calm(naps, now_ns) && !naps->short_one_ended ? 0 : naps->ends;
  naps->frame_ns = naps->frames > ends * FRAMES_PER_END ? span_ns / naps->frames : 0;
  naps->streams = streams;
  naps->counted_from_ns = now_ns;
  naps->frames = naps->ends = 0;
  naps->short_one_ended = false;
}

bool naps_are_calm(const Naps *naps, int64_t now_ns) {
  return now_ns - naps->merged_ns > (naps->merges_recur ? LONG_WATCH_NS : SHORT_WATCH_NS);
}

int64_t naps_length_ns(const Naps *naps, int64_t now_ns) {
  int64_t longest_ns = naps_are_calm(naps, now_ns) ? LONGEST_CALM_NAP_NS : LONGEST_NAP_NS;
  int64_t nap_ns = MIN(naps->frame_ns * naps->streams / NAPS_PER_FRAME_GAP, longest_ns);
  return nap_ns > naps->frame_ns * FRAMES_PER_NAP ? nap_ns : 0;
}
