#include "stats/samples.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/histogram.h"
#include "stats/order_key.h"

// Records hold milliseconds to three decimals, so most sets stay packed at four bytes a sample.
typedef enum { STORE_THOUSANDTHS, STORE_DOUBLES, STORE_HISTOGRAM } Store;

enum { HISTOGRAM_BITS = 10 }; // buckets at most 0.1% wide

struct Samples {
  SamplePool *pool;
  Samples *next;
  Store store;
  void *values; // uint32_t or double, by `store`
  Histogram *histogram;
  size_t count, capacity;
  // Sums are taken around the first sample, which keeps a small spread from cancelling away.
  double origin, offset_sum, offset_squares;
  double min, max;
};

struct SamplePool {
  Samples *sets;
  size_t bytes, budget_bytes;
};

static size_t sample_size(const Samples *samples) {
  if (samples->store == STORE_HISTOGRAM) return 0;
  return samples->store == STORE_THOUSANDTHS ? sizeof(uint32_t) : sizeof(double);
}

static size_t stored_bytes(const Samples *samples) {
  return samples->count * sample_size(samples);
}

static double stored_value(const Samples *samples, size_t i) {
  if (samples->store == STORE_THOUSANDTHS) return ((const uint32_t *)samples->values)[i] / 1000.0;
  return ((const double *)samples->values)[i];
}

static void replace_store(Samples *samples, Store store, void *values) {
  samples->pool->bytes -= stored_bytes(samples);
  free(samples->values);
  samples->store = store;
  samples->values = values;
  samples->capacity = samples->count;
  samples->pool->bytes += stored_bytes(samples);
}

static void widen_to_doubles(Samples *samples) {
  double *values = xcalloc(samples->count + 1, sizeof *values);
  for (size_t i = 0; i < samples->count; i++) values[i] = stored_value(samples, i);
  replace_store(samples, STORE_DOUBLES, values);
}

static void spill_to_histogram(Samples *samples) {
  samples->histogram = bl_histogram_new(HISTOGRAM_BITS);
  for (size_t i = 0; i < samples->count; i++) {
    bl_histogram_add(samples->histogram, stored_value(samples, i));
  }
  replace_store(samples, STORE_HISTOGRAM, NULL);
}

SamplePool *bl_sample_pool_new(size_t budget_bytes) {
  SamplePool *pool = xcalloc(1, sizeof *pool);
  pool->budget_bytes = budget_bytes;
  return pool;
}

void bl_sample_pool_free(SamplePool *pool) {
  while (pool->sets) {
    Samples *samples = pool->sets;
    pool->sets = samples->next;
    bl_histogram_free(samples->histogram);
    free(samples->values);
    free(samples);
  }
  free(pool);
}

void bl_sample_pool_trim(SamplePool *pool) {
  while (pool->bytes > pool->budget_bytes) {
    size_t largest = 0;
    for (const Samples *set = pool->sets; set; set = set->next) {
      if (stored_bytes(set) > largest) largest = stored_bytes(set);
    }
    for (Samples *set = pool->sets; set; set = set->next) {
      if (stored_bytes(set) == largest) spill_to_histogram(set);
    }
  }
}

Samples *bl_samples_new(SamplePool *pool) {
  Samples *samples = xcalloc(1, sizeof *samples);
  samples->pool = pool;
  samples->next = pool->sets;
  pool->sets = samples;
  return samples;
}

static inline bool pack(double value, uint32_t *thousandths) {
  if (value < 0 || value >= UINT32_MAX / 1000.0) return false;
  *thousandths = (uint32_t)(value * 1000 + 0.5); // NOLINT(bugprone-incorrect-roundings): checked
  return *thousandths / 1000.0 == value;
}

static inline void store_exactly(Samples *samples, double value) {
  uint32_t thousandths = 0;
  if (samples->store == STORE_THOUSANDTHS && !pack(value, &thousandths)) widen_to_doubles(samples);
  if (samples->count == samples->capacity) {
    samples->capacity += samples->capacity / 2 + 16;
    samples->values = xrealloc(samples->values, samples->capacity * sample_size(samples));
  }
  if (samples->store == STORE_THOUSANDTHS) {
    ((uint32_t *)samples->values)[samples->count] = thousandths;
  } else {
    ((double *)samples->values)[samples->count] = value;
  }
  samples->pool->bytes += sample_size(samples);
}

static inline void add_sample(Samples *samples, double value) {
  if (!isfinite(value)) return;
  if (samples->store == STORE_HISTOGRAM) {
    bl_histogram_add(samples->histogram, value);
  } else {
    store_exactly(samples, value);
  }
  if (samples->count++ == 0) samples->origin = samples->min = samples->max = value;
  double offset = value - samples->origin;
  samples->offset_sum += offset;
  samples->offset_squares += offset * offset;
  if (value < samples->min) samples->min = value;
  if (value > samples->max) samples->max = value;
}

void bl_samples_add(Samples *samples, double value) {
  add_sample(samples, value);
}

void bl_samples_add_all(Samples *samples, const double *values, size_t count) {
  for (size_t i = 0; i < count; i++) add_sample(samples, values[i]);
}

void bl_samples_moments(const Samples *samples, SampleMoments *moments) {
  double count = (double)samples->count;
  double mean_offset = samples->count ? samples->offset_sum / count : 0;
  double mean_square = samples->count ? samples->offset_squares / count : 0;
  *moments = (SampleMoments){
      .count = count,
      .sum = samples->origin * count + samples->offset_sum,
      .mean = samples->origin + mean_offset,
      .std = sqrt(fmax(0, mean_square - mean_offset * mean_offset)),
      .min = samples->min,
      .max = samples->max,
      .exact = samples->store != STORE_HISTOGRAM,
  };
}

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS };

// The shift of the largest key's leading digit.
static int first_shift(const Samples *samples) {
  uint32_t largest;
  if (samples->store != STORE_THOUSANDTHS || !pack(samples->max, &largest)) return 5 * DIGIT_BITS;
  return largest >> 2 * DIGIT_BITS ? 2 * DIGIT_BITS : largest >> DIGIT_BITS ? DIGIT_BITS : 0;
}

// Radix selection: linear for any input, with no copy, and it leaves the samples as they are.
static double select_exactly(const Samples *samples, uint64_t rank) {
  bool packed = samples->store == STORE_THOUSANDTHS;
  uint64_t prefix = 0;
  for (int shift = first_shift(samples); shift >= 0; shift -= DIGIT_BITS) {
    uint32_t counts[DIGITS] = {0};
    for (size_t i = 0; i < samples->count; i++) {
      uint64_t key = packed ? ((const uint32_t *)samples->values)[i]
                            : order_key_from(((const double *)samples->values)[i]);
      key >>= shift;
      if (key >> DIGIT_BITS == prefix) counts[key % DIGITS]++;
    }
    uint64_t digit = 0;
    while (digit < DIGITS - 1 && rank >= counts[digit]) rank -= counts[digit++];
    prefix = prefix << DIGIT_BITS | digit;
  }
  return packed ? (double)prefix / 1000.0 : order_key_value(prefix);
}

double bl_samples_at_rank(const Samples *samples, uint64_t rank) {
  if (rank == 0 || samples->min == samples->max) return samples->min;
  if (rank + 1 >= samples->count) return samples->max;
  if (samples->store != STORE_HISTOGRAM) return select_exactly(samples, rank);
  return bl_histogram_at_rank(samples->histogram, (double)rank);
}
