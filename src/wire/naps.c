#include "wire/naps.h"

#include <sys/param.h>

#include "wire/doze.h"

enum { NAPS_PER_FRAME_GAP = 20, FRAMES_PER_END = 16, FEWEST_FRAMES = 2 };
/* A request that is to leave when a doze ends waits until so many have been read. */
enum { MOST_FRAMES = 64 };

Naps naps_measure(int64_t span_ns, int64_t frames, int64_t ends, int in_flight) {
  if (!frames) return (Naps){0};
  bool long_replies = frames > ends * FRAMES_PER_END;
  return (Naps){long_replies ? span_ns * in_flight / frames / NAPS_PER_FRAME_GAP : 0,
                span_ns / frames};
}

int64_t naps_nap_ns(Naps naps, bool calm) {
  int64_t nap_ns = MIN(naps.allowed_ns, calm ? LONGEST_NAP_NS : LONGEST_NAP_NS / 4);
  return nap_ns > FEWEST_FRAMES * naps.per_frame_ns ? nap_ns : 0;
}

int64_t naps_doze_ns(Naps naps) {
  int64_t doze_ns = MIN(DOZE_NS, MOST_FRAMES * naps.per_frame_ns);
  return doze_ns > MAX(LONGEST_NAP_NS, FEWEST_FRAMES * naps.per_frame_ns) ? doze_ns : 0;
}
