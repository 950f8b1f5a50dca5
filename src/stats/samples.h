// Sets of samples that share one memory budget: exact while they fit, histograms beyond it.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ffi:begin */
typedef struct SamplePool SamplePool;
typedef struct Samples Samples;

typedef struct {
  double count, sum, mean, std, min, max;
  bool exact; // percentiles come from the samples themselves
} SampleMoments;

SamplePool *bl_sample_pool_new(size_t budget_bytes);
// Frees the pool's sets too.
void bl_sample_pool_free(SamplePool *pool);
// Turns the largest sets into histograms until the rest fit. Called between records, so that the
// outcome does not depend on the order in which one record's samples were added.
void bl_sample_pool_trim(SamplePool *pool);

Samples *bl_samples_new(SamplePool *pool);
// NaN and the infinities are not samples, and are ignored.
void bl_samples_add(Samples *samples, double value);
void bl_samples_add_all(Samples *samples, const double *values, size_t count);
void bl_samples_moments(const Samples *samples, SampleMoments *moments);
// The sample of this rank (from 0, ascending); `rank` is below the count.
double bl_samples_at_rank(const Samples *samples, uint64_t rank);
/* ffi:end */
