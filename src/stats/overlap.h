// The most intervals that were open at once, in memory that follows that peak, not their number.
#pragma once

#include <stddef.h>

/* ffi:begin */
typedef struct Overlap Overlap;

Overlap *bl_overlap_new(void);
void bl_overlap_free(Overlap *overlap);
// Exact if intervals come within a few thousand places of the order of their ends, and never too
// low otherwise. One that starts as another ends does not overlap it.
void bl_overlap_add(Overlap *overlap, double start, double end);
size_t bl_overlap_peak(const Overlap *overlap);
/* ffi:end */
