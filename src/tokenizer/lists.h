/* Growing arrays that the stages of a tokenizer hand to each other. Both start zeroed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"

#define NO_ID UINT32_MAX

typedef struct {
  uint32_t *items;
  size_t count, capacity;
} Ids;

typedef struct {
  size_t start, end;
} Span;

typedef struct {
  Span *items;
  size_t count, capacity;
} Spans;

static inline void ids_reserve(Ids *ids, size_t extra) {
  if (ids->count + extra <= ids->capacity) return;
  ids->capacity = 2 * (ids->count + extra);
  ids->items = xrealloc(ids->items, ids->capacity * sizeof *ids->items);
}

static inline void ids_push(Ids *ids, uint32_t id) {
  ids_reserve(ids, 1);
  ids->items[ids->count++] = id;
}

static inline void spans_push(Spans *spans, size_t start, size_t end) {
  if (spans->count == spans->capacity) {
    spans->capacity = 2 * spans->capacity + 64;
    spans->items = xrealloc(spans->items, spans->capacity * sizeof *spans->items);
  }
  spans->items[spans->count++] = (Span){start, end};
}
