/* Streams that keep a steady, slow pace can be read every few milliseconds, all together. Any other
 * transfer is watched, and its bytes end such a doze at once: those before its first tokens, and
 * those near the end that its request asked for. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#define DOZE_NS INT64_C(4000000)

/* One transfer's frames. */
typedef struct Pace {
  int descriptor; /* its link sets this while it waits for nothing but a read; else it is -1 */
  int frames_left, slow_gaps;
  bool steady;
  int64_t frame_ns;
  LIST_ENTRY(Pace) watched;
} Pace;

typedef struct {
  LIST_HEAD(, Pace) watched;
  int watched_count, steady_count;
  /* When a steady stream last broke its pace, and for how long after that nobody dozes. */
  int64_t surprised_ns, wary_ns;
  bool dozed; /* before this turn of the loop; for the owner to reset */
  _Atomic enum { DOZE_AWAKE, DOZE_ASLEEP, DOZE_CALLED } state;
  int wake_descriptor;
} Doze;

/* False, with errno set, if descriptors have run out. Free it either way. */
bool doze_init(Doze *doze);
void doze_free(Doze *doze);

/* `frames` is how many the reply should have; 0 if that is not known. */
void doze_note_start(Doze *doze, Pace *pace, int frames);
void doze_note_bytes(Doze *doze, Pace *pace, size_t size, int64_t at_ns);
void doze_note_frame(Doze *doze, Pace *pace, int64_t at_ns);
void doze_note_end(Doze *doze, Pace *pace, int64_t at_ns);

bool doze_is_safe(const Doze *doze, int64_t now_ns);
/* Returns after `span_ns`, when a watched transfer can be read, or when `doze_interrupt` has been
 * called since the last doze. */
void doze_for(Doze *doze, int64_t span_ns);
/* For any thread. */
void doze_interrupt(Doze *doze);
