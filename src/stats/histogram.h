// Counts of doubles in buckets of nearly equal relative width, for any sign and magnitude.
#pragma once

#include <stddef.h>

/* ffi:begin */
typedef struct Histogram Histogram;

typedef struct {
  double count, min, max;
} HistogramRange;

// A bucket is at most 2^-bits of its values wide: 10 bits give 0.1%.
Histogram *bl_histogram_new(int bits);
void bl_histogram_free(Histogram *histogram);
// Values must be finite.
void bl_histogram_add(Histogram *histogram, double value);
void bl_histogram_add_all(Histogram *histogram, const double *values, size_t count);
// Both must have the same number of bits.
void bl_histogram_merge(Histogram *into, const Histogram *from);
const HistogramRange *bl_histogram_range(const Histogram *histogram);
// The middle of the bucket that holds the sample of this rank (from 0, ascending), within the
// range.
double bl_histogram_at_rank(const Histogram *histogram, double rank);
// How many samples lie below a value. The bucket that holds it counts in proportion.
double bl_histogram_below(const Histogram *histogram, double value);
/* ffi:end */
