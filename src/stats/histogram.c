#include "stats/histogram.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "stats/order_key.h"

// A page covers one sign and exponent; the first ten bits of the mantissa pick its bucket.
enum { PAGE_SHIFT = 52, BUCKET_SHIFT = 42, PAGES = 4096, BUCKETS = 1024 };

struct Histogram {
  uint64_t *pages[PAGES]; // allocated on first use: latencies touch about twenty
};

Histogram *histogram_new(void) {
  return xcalloc(1, sizeof(Histogram));
}

void histogram_free(Histogram *histogram) {
  if (!histogram) return;
  for (size_t page = 0; page < PAGES; page++) free(histogram->pages[page]);
  free(histogram);
}

void histogram_add(Histogram *histogram, double value) {
  uint64_t key = order_key_from(value);
  uint64_t **page = &histogram->pages[key >> PAGE_SHIFT];
  if (!*page) *page = xcalloc(BUCKETS, sizeof **page);
  (*page)[(key >> BUCKET_SHIFT) % BUCKETS]++;
}

static double bucket_middle(uint64_t page, uint64_t bucket) {
  uint64_t half_bucket = UINT64_C(1) << (BUCKET_SHIFT - 1);
  double middle = order_key_value(page << PAGE_SHIFT | bucket << BUCKET_SHIFT | half_bucket);
  return fabs(middle) < DBL_MIN ? 0 : middle;
}

double histogram_at_rank(const Histogram *histogram, uint64_t rank) {
  uint64_t seen = 0;
  for (size_t page = 0; page < PAGES; page++) {
    const uint64_t *counts = histogram->pages[page];
    for (size_t bucket = 0; counts && bucket < BUCKETS; bucket++) {
      seen += counts[bucket];
      if (seen > rank) return bucket_middle(page, bucket);
    }
  }
  return NAN;
}
