/* A growing byte string. Zeroed memory is an empty one; once `data` is set it ends in a NUL. */
#pragma once

#include <stddef.h>
#include <string.h>

typedef struct {
  char *data;
  size_t size, capacity;
} Buffer;

void buffer_grow(Buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and the NUL, and returns where they go. */
static inline char *buffer_reserve(Buffer *buffer, size_t extra) {
  if (buffer->size + extra >= buffer->capacity) buffer_grow(buffer, extra);
  return buffer->data + buffer->size;
}

static inline void buffer_append(Buffer *buffer, const void *bytes, size_t size) {
  char *end = buffer_reserve(buffer, size);
  if (size) memcpy(end, bytes, size);
  end[size] = '\0';
  buffer->size += size;
}

void buffer_append_text(Buffer *buffer, const char *text);
void buffer_printf(Buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Appends a quoted JSON string. */
void buffer_append_json(Buffer *buffer, const char *text, size_t size);
/* Drops the first `size` bytes. */
void buffer_consume(Buffer *buffer, size_t size);
/* Keeps at most the first `size` bytes. */
void buffer_truncate(Buffer *buffer, size_t size);
void buffer_free(Buffer *buffer);
