#pragma once

#include <stddef.h>

enum { CACHE_LINE_BYTES = 64 };

/* Asks for memory that is about to be written, without waiting for it. */
static inline void prefetch(const void *start, size_t size) {
  for (size_t at = 0; at < size; at += CACHE_LINE_BYTES)
    __builtin_prefetch((const char *)start + at, 1);
}
