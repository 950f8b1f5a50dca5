/* jansson reads strings a byte at a time through several calls, which would be most of the mock's
 * work. So each long string that needs no decoding is swapped for a marker, a NUL and then its
 * offset in the body, and put back in the parsed tree. */
#include "mock/json_body.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_LIFTED_BYTES = 128 };
#define MARKER "\\u0000"

/* Whether every byte is from 0x20 to 0x7f. `size` is at least 8. */
static bool is_plain_ascii(const char *text, size_t size) {
  const uint64_t ones = UINT64_C(0x0101010101010101);
  uint64_t high_bits = 0;
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, text + (at + sizeof word <= size ? at : size - sizeof word), sizeof word);
    high_bits |= word | (word - 0x20 * ones);
  }
  return (high_bits & 0x80 * ones) == 0;
}

/* Returns false when there is nothing to gain, or the body has a string that could pass for a
 * marker. */
static bool lift_strings(const Buffer *body, Buffer *rest) {
  const char *copied = body->data;
  for (const char *at = body->data; (at = strchr(at, '"')); at++) {
    const char *text = ++at;
    if (strncmp(text, MARKER, strlen(MARKER)) == 0) return false;
    size_t size = strcspn(text, "\"\\");
    for (at += size; at[0] == '\\' && at[1]; at += strcspn(at, "\"\\")) at += 2;
    if (*at != '"') return false;
    if (at != text + size || size < MIN_LIFTED_BYTES || !is_plain_ascii(text, size)) continue;
    buffer_append(rest, copied, (size_t)(text - copied));
    buffer_printf(rest, MARKER "%td", text - body->data);
    copied = at;
  }
  if (copied == body->data) return false;
  buffer_append(rest, copied, (size_t)(body->data + body->size - copied));
  return true;
}

/* jansson bounds the depth. */
static void restore_strings(json_t *value, const char *body) { // NOLINT(misc-no-recursion)
  if (json_string_length(value) > 0 && json_string_value(value)[0] == '\0') {
    const char *text = body + strtoull(json_string_value(value) + 1, NULL, 10);
    json_string_setn_nocheck(value, text, strcspn(text, "\""));
  }
  for (size_t i = 0; i < json_array_size(value); i++)
    restore_strings(json_array_get(value, i), body);
  for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
    restore_strings(json_object_iter_value(at), body);
  }
}

json_t *json_body_parse(const Buffer *body, json_error_t *error) {
  Buffer rest = {0};
  json_t *value =
      lift_strings(body, &rest) ? json_loadb(rest.data, rest.size, JSON_ALLOW_NUL, NULL) : NULL;
  buffer_free(&rest);
  if (value) restore_strings(value, body->data);
  /* Bad JSON, or a marker in place of a long key, gets the plain parser's verdict. */
  return value ? value : json_loadb(body->data, body->size, JSON_ALLOW_NUL, error);
}
