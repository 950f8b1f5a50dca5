/* For how long the loop may leave its sockets unread. Waking for each frame costs more than reading
 * it, and the kernel stamps frames whenever we come. A nap is short, and nothing ends it. A doze
 * (wire/doze.h) is longer, and ends when a transfer that cannot wait has bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LONGEST_NAP_NS INT64_C(1000000)

typedef struct {
  int64_t allowed_ns;   /* a small part of the time between one stream's frames */
  int64_t per_frame_ns; /* the time between any two frames; 0 if none came */
} Naps;

/* From what came during the last `span_ns`. */
Naps naps_measure(int64_t span_ns, int64_t frames, int64_t ends, int in_flight);
/* Both return 0 if there is nothing to gain. `calm` means that no frames have merged of late. */
int64_t naps_nap_ns(Naps naps, bool calm);
int64_t naps_doze_ns(Naps naps);
