#include "stats/timeline.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/alloc.h"

#define FINEST_BINS_PER_S 1024.0
#define MAX_TIME_S 1e9

// Bin i covers [first + i, first + i + 1) / bins_per_s. Widths are powers of two, so bins merge
// without remainder and a second is a whole number of them.
struct Timeline {
  double *bins;
  double bins_per_s;
  int64_t first;
  int64_t used, capacity, max_bins; // bins from `used` to `capacity` are zero
};

Timeline *bl_timeline_new(size_t max_bins) {
  Timeline *timeline = xcalloc(1, sizeof *timeline);
  timeline->bins_per_s = FINEST_BINS_PER_S;
  timeline->max_bins = (int64_t)max_bins;
  return timeline;
}

void bl_timeline_free(Timeline *timeline) {
  free(timeline->bins);
  free(timeline);
}

static int64_t floor_divide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0);
}

static int64_t smaller(int64_t a, int64_t b) {
  return a < b ? a : b;
}
static int64_t larger(int64_t a, int64_t b) {
  return a > b ? a : b;
}

// Moves the bins to an array that also has the bin `wanted`, merging them if it would be too long.
static void make_room(Timeline *timeline, int64_t wanted) {
  if (!timeline->used) timeline->first = wanted;
  int64_t low = smaller(timeline->first, wanted);
  int64_t high = larger(timeline->first + timeline->used - 1, wanted);
  int64_t merge = 1;
  while (floor_divide(high, merge) - floor_divide(low, merge) >= timeline->max_bins) merge *= 2;

  int64_t first = floor_divide(low, merge);
  int64_t used = floor_divide(high, merge) - first + 1;
  int64_t capacity = smaller(2 * used + 16, timeline->max_bins);
  double *bins = xcalloc((size_t)capacity, sizeof *bins);
  for (int64_t i = 0; i < timeline->used; i++) {
    bins[floor_divide(timeline->first + i, merge) - first] += timeline->bins[i];
  }
  free(timeline->bins);
  timeline->bins = bins;
  timeline->bins_per_s /= (double)merge;
  timeline->first = first;
  timeline->used = used;
  timeline->capacity = capacity;
}

static inline int64_t bin_of(const Timeline *timeline, double time_s) {
  double position = time_s * timeline->bins_per_s;
  int64_t whole = (int64_t)position;
  return whole - (position < (double)whole); // floor, without a call into libm for every frame
}

static inline void add_amount(Timeline *timeline, double time_s, double amount) {
  if (!(fabs(time_s) < MAX_TIME_S)) return;
  int64_t i = bin_of(timeline, time_s) - timeline->first;
  if (i < 0 || i >= timeline->capacity) {
    make_room(timeline, i + timeline->first);
    i = bin_of(timeline, time_s) - timeline->first;
  }
  timeline->bins[i] += amount;
  if (i >= timeline->used) timeline->used = i + 1;
}

void bl_timeline_add(Timeline *timeline, double time_s, double amount) {
  add_amount(timeline, time_s, amount);
}

void bl_timeline_add_frames(Timeline *timeline, double first_s, const double *gaps_ms,
                            size_t gap_count, double amount) {
  double share = amount / (double)(gap_count + 1);
  double time_s = first_s;
  add_amount(timeline, time_s, share);
  for (size_t i = 0; i < gap_count; i++) {
    time_s += gaps_ms[i] * 1e-3;
    add_amount(timeline, time_s, share);
  }
}

double bl_timeline_sum(const Timeline *timeline, double from_s, double to_s) {
  double from = fmax(from_s * timeline->bins_per_s - (double)timeline->first, 0);
  double to = fmin(to_s * timeline->bins_per_s - (double)timeline->first, (double)timeline->used);
  if (from >= to) return 0;
  double sum = 0;
  for (int64_t i = (int64_t)from; (double)i < to; i++) {
    double start = (double)i;
    double covered = (to < start + 1 ? to : start + 1) - (from > start ? from : start);
    sum += timeline->bins[i] * covered;
  }
  return sum;
}

double bl_timeline_peak_per_s(const Timeline *timeline) {
  int64_t window = larger(1, (int64_t)timeline->bins_per_s);
  double sum = 0;
  double peak = 0;
  for (int64_t i = 0; i < timeline->used; i++) {
    sum += timeline->bins[i] - (i >= window ? timeline->bins[i - window] : 0);
    if (sum > peak) peak = sum;
  }
  return peak * timeline->bins_per_s / (double)window;
}
