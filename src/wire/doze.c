#include "wire/doze.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

/* Frames that come closer than HASTY_GAP_NS might have merged during a doze. */
static const int64_t SLOW_GAP_NS = 3 * DOZE_NS, HASTY_GAP_NS = 3 * DOZE_NS / 2;
static const int64_t FIRST_WARY_NS = 250 * NS_PER_MS;
enum { GAPS_TO_TRUST = 2, LAST_FRAMES = 2 };
/* More bytes than this at a time could fill the socket, and so hold back the server. */
enum { SMALL_PIECE_BYTES = 4096 };
/* With more to watch, they would wake the loop as often as a nap does. */
enum { MAX_WATCHED = 32, STEADY_PER_WATCHED = 4 };

bool doze_init(Doze *doze) {
  *doze = (Doze){.wary_ns = FIRST_WARY_NS, .surprised_ns = -FIRST_WARY_NS};
  doze->wake_descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  return doze->wake_descriptor >= 0;
}

void doze_free(Doze *doze) {
  if (doze->wake_descriptor >= 0) close(doze->wake_descriptor);
}

static void watch(Doze *doze, Pace *pace) {
  doze->steady_count -= pace->steady;
  pace->steady = false;
  doze->watched_count++;
  LIST_INSERT_HEAD(&doze->watched, pace, watched);
}

static void unwatch(Doze *doze, Pace *pace) {
  doze->watched_count--;
  LIST_REMOVE(pace, watched);
}

/* The pause doubles whenever a doze was caught out, so that a server which breaks its pace again
 * and again costs a run's stamps only a few such dozes. */
static void be_surprised(Doze *doze, int64_t at_ns) {
  if (doze->dozed) doze->wary_ns *= 2;
  doze->dozed = false;
  doze->surprised_ns = at_ns;
}

void doze_note_start(Doze *doze, Pace *pace, int frames) {
  *pace = (Pace){.descriptor = -1, .frames_left = frames};
  watch(doze, pace);
}

void doze_note_bytes(Doze *doze, Pace *pace, size_t size, int64_t at_ns) {
  if (size <= SMALL_PIECE_BYTES) return;
  pace->frames_left = 0;
  if (!pace->steady) return;
  be_surprised(doze, at_ns);
  watch(doze, pace);
}

void doze_note_frame(Doze *doze, Pace *pace, int64_t at_ns) {
  int64_t gap_ns = pace->frame_ns ? at_ns - pace->frame_ns : 0;
  pace->frame_ns = at_ns;
  pace->frames_left -= pace->frames_left > 0;
  pace->slow_gaps = gap_ns >= SLOW_GAP_NS ? pace->slow_gaps + 1 : 0;
  bool steady =
      pace->slow_gaps >= GAPS_TO_TRUST && pace->frames_left > LAST_FRAMES && pace->descriptor >= 0;
  if (steady == pace->steady) return;
  if (steady) {
    unwatch(doze, pace);
    pace->steady = true;
    doze->steady_count++;
  } else {
    if (gap_ns < HASTY_GAP_NS) be_surprised(doze, at_ns);
    watch(doze, pace);
  }
}

void doze_note_end(Doze *doze, Pace *pace, int64_t at_ns) {
  if (pace->steady) {
    be_surprised(doze, at_ns);
    watch(doze, pace);
  }
  unwatch(doze, pace);
}

bool doze_is_safe(const Doze *doze, int64_t now_ns) {
  if (doze->watched_count > MAX_WATCHED) return false;
  if (doze->steady_count <= STEADY_PER_WATCHED * doze->watched_count) return false;
  for (const Pace *pace = LIST_FIRST(&doze->watched); pace; pace = LIST_NEXT(pace, watched)) {
    if (pace->descriptor < 0) return false;
  }
  return now_ns - doze->surprised_ns >= doze->wary_ns;
}

void doze_for(Doze *doze, int64_t span_ns) {
  struct pollfd polled[1 + MAX_WATCHED];
  nfds_t count = 0;
  polled[count++] = (struct pollfd){doze->wake_descriptor, POLLIN, 0};
  for (const Pace *pace = LIST_FIRST(&doze->watched); pace; pace = LIST_NEXT(pace, watched))
    polled[count++] = (struct pollfd){pace->descriptor, POLLIN, 0};
  struct timespec span = clock_timespec(span_ns);
  if (atomic_exchange(&doze->state, DOZE_ASLEEP) != DOZE_CALLED) ppoll(polled, count, &span, NULL);
  doze->state = DOZE_AWAKE;
  if (polled[0].revents) eventfd_read(doze->wake_descriptor, &(eventfd_t){0});
  doze->dozed = true;
}

void doze_interrupt(Doze *doze) {
  if (atomic_exchange(&doze->state, DOZE_CALLED) == DOZE_ASLEEP)
    eventfd_write(doze->wake_descriptor, 1);
}
