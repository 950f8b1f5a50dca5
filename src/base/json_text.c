#include "base/json_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <utf8proc.h>

static int code_unit_at(const char *at, const char *end) {
  if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
  int unit = 0;
  for (int i = 2; i < 6; i++) {
    char digit = at[i], letter = (char)(digit | 0x20);
    bool decimal = digit >= '0' && digit <= '9';
    if (!decimal && (letter < 'a' || letter > 'f')) return -1;
    unit = unit * 16 + (decimal ? digit - '0' : letter - 'a' + 10);
  }
  return unit;
}

static int read_code(const char **at, const char *end) {
  int code = code_unit_at(*at, end);
  if (code >= 0) *at += 6;
  int low = code >= 0xD800 && code < 0xDC00 ? code_unit_at(*at, end) : -1;
  if (low < 0xDC00 || low >= 0xE000) return code;
  *at += 6;
  return 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
}

char *json_read_escape(const char **at, const char *end, char *out, bool lenient) {
  static const char MEANINGS[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                     ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};
  if (end - *at < 2 || **at != '\\') return NULL;
  if ((*out = MEANINGS[(unsigned char)(*at)[1]])) {
    *at += 2;
    return out + 1;
  }
  int code = read_code(at, end);
  if (code >= 0xD800 && code < 0xE000) code = lenient ? 0xFFFD : -1;
  return code < 0 ? NULL : out + utf8proc_encode_char(code, (utf8proc_uint8_t *)out);
}

/* Whether any of eight bytes is a control code, a quote, a backslash or beyond ASCII. */
static bool needs_care(uint64_t word) {
  const uint64_t ones = 0x0101010101010101U, high = 0x8080808080808080U;
  uint64_t quote = word ^ (ones * '"'), backslash = word ^ (ones * '\\');
  return (word | (word - ones * 0x20) | (quote - ones) | (backslash - ones)) & high;
}

static char *put_escape(char *out, unsigned char byte) {
  static const char plain[] = "\"\\\n\r\t", letters[] = "\"\\nrt", hex[] = "0123456789abcdef";
  const char *found = memchr(plain, byte, sizeof plain - 1);
  *out++ = '\\';
  if (found) {
    *out++ = letters[found - plain];
    return out;
  }
  return mempcpy(out, (char[]){'u', '0', '0', hex[byte >> 4], hex[byte & 15]}, 5);
}

size_t bl_json_quote(char *out, const char *text, size_t size) {
  const unsigned char *next = (const unsigned char *)text, *end = next + size;
  char *write = out;
  *write++ = '"';
  while (next < end) {
    uint64_t word;
    if (end - next >= 8 && (memcpy(&word, next, 8), !needs_care(word))) {
      write = mempcpy(write, &word, 8);
      next += 8;
    } else if (*next < 0x20 || *next == '"' || *next == '\\') {
      write = put_escape(write, *next++);
    } else if (*next < 0x80) {
      *write++ = (char)*next++;
    } else {
      utf8proc_int32_t code;
      utf8proc_ssize_t length = utf8proc_iterate(next, end - next, &code);
      write = length > 0 ? mempcpy(write, next, length) : mempcpy(write, "\xEF\xBF\xBD", 3);
      next += length > 0 ? length : 1;
    }
  }
  *write++ = '"';
  return write - out;
}

int json_put_fixed(char *out, int64_t units, int decimals) {
  char digits[24], *first = digits + sizeof digits;
  uint64_t rest = llabs(units);
  for (; decimals && rest % 10 == 0; decimals--) rest /= 10;
  do {
    *--first = (char)('0' + rest % 10);
    rest /= 10;
    if (--decimals == 0) *--first = '.';
  } while (rest || decimals >= 0);
  if (units < 0) *--first = '-';
  int size = (int)(digits + sizeof digits - first);
  memcpy(out, first, size);
  return size;
}

int bl_json_number(char *out, double value) {
  if (!isfinite(value)) return snprintf(out, 32, "null");
  /* Counts and rounded times are nearly all that we write, and printf is ten times slower. */
  if (fabs(value) < 9e15 && value == (double)(int64_t)value) {
    return json_put_fixed(out, (int64_t)value, 0);
  }
  if (fabs(value) < 1e9) {
    int64_t millionths = (int64_t)(value * 1e6 + copysign(0.5, value));
    if ((double)millionths / 1e6 == value) return json_put_fixed(out, millionths, 6);
  }
  for (int digits = 15;; digits++) {
    int size = snprintf(out, 32, "%.*g", digits, value);
    if (digits == 17 || strtod(out, NULL) == value) return size;
  }
}
