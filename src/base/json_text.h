/* The byte-level part of writing JSON. */
#pragma once

#include <stddef.h>

/* ffi:begin */
/* Writes `text` as a quoted string into `out`, which holds 6 * size + 2 bytes, and returns the
 * length. A byte that is not UTF-8 becomes U+FFFD, since strict readers refuse the whole text. */
size_t bl_json_quote(char *out, const char *text, size_t size);
/* Writes the shortest usual spelling that reads back as `value` into `out`, which holds 32 bytes,
 * and returns the length. NaN and infinity become null. */
int bl_json_number(char *out, double value);
/* ffi:end */
