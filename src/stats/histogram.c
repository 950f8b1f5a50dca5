#include "stats/histogram.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/order_key.h"

// A page covers one sign and exponent; the leading bits of the mantissa pick its bucket.
enum { PAGE_SHIFT = 52 };

struct Histogram {
  HistogramRange range;
  int bucket_shift;
  size_t buckets; // in a page
  size_t first_page, page_count;
  uint64_t **pages; // each allocated on first use: latencies touch about twenty
};

Histogram *bl_histogram_new(int bits) {
  Histogram *histogram = xcalloc(1, sizeof *histogram);
  histogram->range = (HistogramRange){.min = INFINITY, .max = -INFINITY};
  histogram->bucket_shift = PAGE_SHIFT - bits;
  histogram->buckets = (size_t)1 << bits;
  return histogram;
}

void bl_histogram_free(Histogram *histogram) {
  if (!histogram) return;
  for (size_t i = 0; i < histogram->page_count; i++) free(histogram->pages[i]);
  free((void *)histogram->pages);
  free(histogram);
}

static void extend_to(Histogram *histogram, size_t page) {
  if (!histogram->page_count) histogram->first_page = page;
  size_t old_end = histogram->first_page + histogram->page_count;
  size_t first = page < histogram->first_page ? page : histogram->first_page;
  size_t count = (page < old_end ? old_end : page + 1) - first;
  uint64_t **pages = (uint64_t **)xcalloc(count, sizeof *pages);
  for (size_t i = 0; i < histogram->page_count; i++) {
    pages[histogram->first_page - first + i] = histogram->pages[i];
  }
  free((void *)histogram->pages);
  histogram->pages = pages;
  histogram->first_page = first;
  histogram->page_count = count;
}

static inline uint64_t *counts_of(Histogram *histogram, size_t page) {
  if (page - histogram->first_page >= histogram->page_count) extend_to(histogram, page);
  uint64_t **counts = &histogram->pages[page - histogram->first_page];
  if (!*counts) *counts = xcalloc(histogram->buckets, sizeof **counts);
  return *counts;
}

static inline void widen(HistogramRange *range, HistogramRange more) {
  range->count += more.count;
  if (more.min < range->min) range->min = more.min;
  if (more.max > range->max) range->max = more.max;
}

void bl_histogram_add_all(Histogram *histogram, const double *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint64_t key = order_key_from(values[i]);
    uint64_t *counts = counts_of(histogram, key >> PAGE_SHIFT);
    counts[(key >> histogram->bucket_shift) & (histogram->buckets - 1)]++;
    widen(&histogram->range, (HistogramRange){1, values[i], values[i]});
  }
}

void bl_histogram_add(Histogram *histogram, double value) {
  bl_histogram_add_all(histogram, &value, 1);
}

void bl_histogram_merge(Histogram *into, const Histogram *from) {
  for (size_t i = 0; i < from->page_count; i++) {
    if (!from->pages[i]) continue;
    uint64_t *counts = counts_of(into, from->first_page + i);
    for (size_t bucket = 0; bucket < from->buckets; bucket++)
      counts[bucket] += from->pages[i][bucket];
  }
  widen(&into->range, from->range);
}

const HistogramRange *bl_histogram_range(const Histogram *histogram) {
  return &histogram->range;
}

static uint64_t lowest_key(const Histogram *histogram, size_t i, size_t bucket) {
  return (uint64_t)(histogram->first_page + i) << PAGE_SHIFT | (uint64_t)bucket
                                                                   << histogram->bucket_shift;
}

double bl_histogram_at_rank(const Histogram *histogram, double rank) {
  uint64_t seen = 0, wanted = (uint64_t)fmax(rank, 0);
  for (size_t i = 0; i < histogram->page_count; i++) {
    for (size_t bucket = 0; histogram->pages[i] && bucket < histogram->buckets; bucket++) {
      seen += histogram->pages[i][bucket];
      if (seen <= wanted) continue;
      uint64_t half_bucket = UINT64_C(1) << (histogram->bucket_shift - 1);
      double middle = order_key_value(lowest_key(histogram, i, bucket) | half_bucket);
      if (fabs(middle) < DBL_MIN) middle = 0;
      return fmin(histogram->range.max, fmax(histogram->range.min, middle));
    }
  }
  return NAN;
}

double bl_histogram_below(const Histogram *histogram, double value) {
  uint64_t key = order_key_from(value), width = UINT64_C(1) << histogram->bucket_shift, below = 0;
  for (size_t i = 0; i < histogram->page_count; i++) {
    for (size_t bucket = 0; histogram->pages[i] && bucket < histogram->buckets; bucket++) {
      uint64_t low = lowest_key(histogram, i, bucket);
      if (low >= key) return (double)below;
      uint64_t count = histogram->pages[i][bucket];
      if (key - low < width)
        return (double)below + (double)(key - low) / (double)width * (double)count;
      below += count;
    }
  }
  return (double)below;
}
