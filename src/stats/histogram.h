// Counts of doubles in buckets at most 0.1% wide, for any sign and magnitude.
#pragma once

#include <stdint.h>

typedef struct Histogram Histogram;

Histogram *histogram_new(void);
void histogram_free(Histogram *histogram);
void histogram_add(Histogram *histogram, double value);

// The middle of the bucket that holds the sample of this rank (from 0, in ascending order).
double histogram_at_rank(const Histogram *histogram, uint64_t rank);
