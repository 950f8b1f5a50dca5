/* What the libFuzzer targets share. Each checks properties as well as the absence of crashes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

/* Unlike assert, it stays in release builds. */
#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);                    \
      abort();                                                                                     \
    }                                                                                              \
  } while (0)

static inline bool fuzz_same(const Buffer *a, const Buffer *b) {
  return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

/* A copy of exactly `size` bytes, so that the sanitizer sees a read past it, or after its release.
 */
static inline void *fuzz_copy(const void *bytes, size_t size) {
  void *copy = malloc(size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): 0 is meant
  REQUIRE(copy != NULL);
  return memcpy(copy, bytes, size);
}

/* A descriptor of a file in memory that holds these bytes. */
static inline int fuzz_file(const uint8_t *bytes, size_t size) {
  int fd = memfd_create("input", 0);
  REQUIRE(fd >= 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
  return fd;
}
