/* The byte-level part of reading and writing JSON. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Returns the first quote, backslash or control code from `at` on, or `end`. With `copy`, which has
 * room for all up to `end`, it puts the bytes before that there. Nearly all of a dataset is the
 * inside of strings, so this takes 16 bytes a step. */
static inline const char *json_skip_plain(const char *at, const char *end, char *copy) {
  typedef unsigned char Bytes __attribute__((vector_size(16)));
  for (Bytes bytes; end - at >= 16; at += 16) {
    memcpy(&bytes, at, 16);
    if (copy) copy = (char *)memcpy(copy, &bytes, 16) + 16;
    Bytes special = (Bytes)((bytes == '"') | (bytes == '\\') | (bytes < ' '));
    uint64_t halves[2]; /* little-endian, as on every machine that we run on */
    memcpy(halves, &special, 16);
    if (!(halves[0] | halves[1])) continue;
    int half = halves[0] == 0;
    return at + 8 * half + __builtin_ctzll(halves[half]) / 8;
  }
  for (; at < end && *at != '"' && *at != '\\' && (unsigned char)*at >= ' '; at++) {
    if (copy) *copy++ = *at;
  }
  return at;
}

/* Passes the escape at `*at`, or two that are a surrogate pair, and writes their meaning: at most
 * four bytes, and fewer than they took. Returns the end of that, or NULL for no valid escape. Half
 * a pair is valid only if `lenient`, and then becomes U+FFFD. */
char *json_read_escape(const char **at, const char *end, char *out, bool lenient);

/* Writes `units` with a point before its last `decimals` digits, less trailing zeros, into `out`,
 * which holds 32 bytes. Returns the length. */
int json_put_fixed(char *out, int64_t units, int decimals);

/* ffi:begin */
/* Writes `text` as a quoted string into `out`, which holds 6 * size + 2 bytes, and returns the
 * length. A byte that is not UTF-8 becomes U+FFFD, since strict readers refuse the whole text. */
size_t bl_json_quote(char *out, const char *text, size_t size);
/* Writes the shortest usual spelling that reads back as `value` into `out`, which holds 32 bytes,
 * and returns the length. NaN and infinity become null. */
int bl_json_number(char *out, double value);
/* ffi:end */
