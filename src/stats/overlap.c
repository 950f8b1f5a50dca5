// Intervals are laid, in order of their ends, each on the lane that became free last before it
// started. That best fit opens a new lane only when all others overlap, so lanes count the peak.
#include "stats/overlap.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

// Intervals wait in a sorted buffer; when it is full, its older half is laid.
enum { WAITING_MAX = 8192 };

typedef struct {
  double start, end;
} Interval;

// When each lane became free, ascending, in ends[first .. first + count).
typedef struct {
  double *ends;
  size_t first, count, capacity;
} Lanes;

struct Overlap {
  Lanes lanes;
  size_t waiting_count;
  Interval waiting[WAITING_MAX];
};

static Lanes lanes_copy(const Lanes *lanes) {
  Lanes copy = {.count = lanes->count, .capacity = 2 * lanes->count + 1024};
  copy.ends = xcalloc(copy.capacity, sizeof(double));
  if (copy.count) memcpy(copy.ends, lanes->ends + lanes->first, copy.count * sizeof(double));
  return copy;
}

static size_t lanes_free_by(const Lanes *lanes, double time) {
  const double *ends = lanes->ends + lanes->first;
  size_t low = 0;
  size_t high = lanes->count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (ends[middle] <= time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static void lanes_remove(Lanes *lanes, size_t i) {
  double *ends = lanes->ends + lanes->first;
  lanes->count--;
  if (i < lanes->count / 2) {
    memmove(ends + 1, ends, i * sizeof(double));
    lanes->first++;
  } else {
    memmove(ends + i, ends + i + 1, (lanes->count - i) * sizeof(double));
  }
}

static void lanes_lay(Lanes *lanes, Interval interval) {
  if (lanes->first + lanes->count == lanes->capacity) {
    Lanes roomier = lanes_copy(lanes);
    free(lanes->ends);
    *lanes = roomier;
  }
  size_t free_lanes = lanes_free_by(lanes, interval.start);
  if (free_lanes) lanes_remove(lanes, free_lanes - 1);
  double *ends = lanes->ends + lanes->first;
  size_t i = lanes->count++;
  for (; i > 0 && ends[i - 1] > interval.end; i--) ends[i] = ends[i - 1];
  ends[i] = interval.end;
}

Overlap *bl_overlap_new(void) {
  return xcalloc(1, sizeof(Overlap));
}

void bl_overlap_free(Overlap *overlap) {
  free(overlap->lanes.ends);
  free(overlap);
}

void bl_overlap_add(Overlap *overlap, double start, double end) {
  Interval *waiting = overlap->waiting;
  if (overlap->waiting_count == WAITING_MAX) {
    overlap->waiting_count = WAITING_MAX / 2;
    for (size_t i = 0; i < WAITING_MAX / 2; i++) lanes_lay(&overlap->lanes, waiting[i]);
    memcpy(waiting, waiting + WAITING_MAX / 2, WAITING_MAX / 2 * sizeof *waiting);
  }
  size_t i = overlap->waiting_count++;
  for (; i > 0 && waiting[i - 1].end > end; i--) waiting[i] = waiting[i - 1];
  waiting[i] = (Interval){start, end};
}

size_t bl_overlap_peak(const Overlap *overlap) {
  Lanes lanes = lanes_copy(&overlap->lanes);
  for (size_t i = 0; i < overlap->waiting_count; i++) lanes_lay(&lanes, overlap->waiting[i]);
  free(lanes.ends);
  return lanes.count;
}
