#include "mock/emit.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "base/json_text.h"

static void append_integer(Buffer *out, int64_t value) {
  char digits[32];
  buffer_append(out, digits, (size_t)json_put_fixed(digits, value, 0));
}

static void append_string(Buffer *out, const char *text) {
  if (text) {
    buffer_append_json(out, text, strlen(text));
  } else {
    buffer_append_text(out, "null");
  }
}

static void append_literal(Buffer *out, const char *literal, size_t size) {
  buffer_append(out, literal, size);
  char *copy = out->data + out->size - size;
  for (size_t i = 0; i < size; i++) copy[i] = (char)(copy[i] == '\'' ? '"' : copy[i]);
}

void emit(Buffer *out, const char *shape, ...) {
  va_list values;
  va_start(values, shape);
  for (;;) {
    const char *mark = strchrnul(shape, '%');
    append_literal(out, shape, (size_t)(mark - shape));
    if (!*mark) break;
    switch (mark[1]) {
    case 's': append_string(out, va_arg(values, const char *)); break;
    case 'r': buffer_append_text(out, va_arg(values, const char *)); break;
    case 'd': append_integer(out, va_arg(values, int)); break;
    case 'f': buffer_printf(out, "%.6f", va_arg(values, double)); break;
    case 'b': buffer_append_text(out, va_arg(values, int) ? "true" : "false"); break;
    default: append_integer(out, va_arg(values, int64_t)); break;
    }
    shape = mark + 2;
  }
  va_end(values);
}
