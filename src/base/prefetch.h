#pragma once

#include <stddef.h>

/* Asks for memory that is about to be written, without waiting for it. */
static inline void prefetch(const void *start, size_t size) {
  enum { LINE_BYTES = 64 };
  for (size_t at = 0; at < size; at += LINE_BYTES) __builtin_prefetch((const char *)start + at, 1);
}
