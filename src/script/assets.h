/* What the build embeds: "module:NAME" (bytecode), "ffi:HEADER" (declarations) and plain files. */
#pragma once

#include <stddef.h>

typedef struct {
  const char *name;
  size_t offset, size;
} Asset;

extern const char asset_bytes[];
extern const Asset asset_index[]; /* sorted by name */
extern const size_t asset_count;
