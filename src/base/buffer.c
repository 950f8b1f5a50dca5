#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json_text.h"

void buffer_grow(Buffer *buffer, size_t extra) {
  size_t needed = buffer->size + extra + 1, doubled = buffer->capacity ? buffer->capacity * 2 : 64;
  buffer->capacity = needed > doubled ? needed : doubled;
  buffer->data = xrealloc(buffer->data, buffer->capacity);
  buffer->data[buffer->size] = '\0';
}

static void commit(Buffer *buffer, size_t size) {
  buffer->size += size;
  buffer->data[buffer->size] = '\0';
}

void buffer_append_text(Buffer *buffer, const char *text) {
  buffer_append(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
  for (size_t wanted = 64;;) {
    char *end = buffer_reserve(buffer, wanted);
    size_t room = buffer->capacity - buffer->size;
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(end, room, format, arguments);
    va_end(arguments);
    wanted = size < 0 ? 0 : (size_t)size;
    if (wanted < room) {
      commit(buffer, wanted);
      return;
    }
  }
}

void buffer_append_json(Buffer *buffer, const char *text, size_t size) {
  commit(buffer, bl_json_quote(buffer_reserve(buffer, size * 6 + 2), text, size));
}

void buffer_consume(Buffer *buffer, size_t size) {
  if (!size) return;
  buffer->size -= size;
  memmove(buffer->data, buffer->data + size, buffer->size + 1);
}

void buffer_truncate(Buffer *buffer, size_t size) {
  if (size >= buffer->size) return;
  buffer->size = size;
  commit(buffer, 0);
}

void buffer_free(Buffer *buffer) {
  free(buffer->data);
  *buffer = (Buffer){0};
}
