// Amounts by time, in a bounded number of bins that double in width as the span grows.
#pragma once

#include <stddef.h>

/* ffi:begin */
typedef struct Timeline Timeline;

Timeline *bl_timeline_new(size_t max_bins);
void bl_timeline_free(Timeline *timeline);
// Times may come in any order. One that no run can reach (NaN, decades) is ignored.
void bl_timeline_add(Timeline *timeline, double time_s, double amount);
// Spreads `amount` evenly over a frame at `first_s` and one more after each gap.
void bl_timeline_add_frames(Timeline *timeline, double first_s, const double *gaps_ms,
                            size_t gap_count, double amount);
// The amount between two times. A bin that an end cuts counts in proportion.
double bl_timeline_sum(const Timeline *timeline, double from_s, double to_s);
// The highest amount a second over any one second, or over one bin once bins are wider.
double bl_timeline_peak_per_s(const Timeline *timeline);
/* ffi:end */
