#include "frame/outline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"

enum { EXACT_DIGITS = 15 };

static bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

static const char *skip_digits(const char *at) {
  while (is_digit(*at)) at++;
  return at;
}

/* Each returns where the value ends, or NULL. */
static const char *read_number(const char *start, BlScalar *value) {
  const char *digits = start + (*start == '-'), *whole_end = skip_digits(digits), *end = whole_end;
  if (end == digits || (*digits == '0' && end - digits > 1)) return NULL;
  if (*end == '.' && is_digit(end[1])) end = skip_digits(end + 1);
  const char *fraction_end = end;
  if (*end == 'e' || *end == 'E') {
    const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
    if (is_digit(*exponent)) end = skip_digits(exponent);
  }
  if (*end != ',' && !strchr("]} \t\r\n", *end)) return NULL;
  value->size = -1;
  if (end == fraction_end && end - start <= EXACT_DIGITS && digits == start) {
    /* Both are exact as doubles, so their quotient is rounded as strtod would round it. */
    long long all = 0, scale = 1;
    for (; digits < whole_end; digits++) all = all * 10 + (*digits - '0');
    for (digits++; digits < end; digits++, scale *= 10) all = all * 10 + (*digits - '0');
    value->number = scale == 1 ? (double)all : (double)all / (double)scale;
  } else {
    value->number = strtod(start, NULL);
  }
  return end;
}

static const char *read_string(const char *at, const char *end, char *strings, BlScalar *value) {
  char *out = strings + value->start;
  for (at++;;) {
    const char *special = json_skip_plain(at, end, out);
    out += special - at;
    at = special;
    if (*at == '"') break;
    out = json_read_escape(&at, end, out, false);
    if (!out) return NULL;
  }
  value->size = (int)(out - strings) - value->start;
  return at + 1;
}

int bl_outline_numbers(const char *json, size_t from, const char *ending, double *numbers) {
  const char *at = json + from;
  int count = 0;
  for (BlScalar value; *at != *ending; numbers[count++] = value.number) {
    if (count && *at++ != ',') return -1;
    at = read_number(at, &value);
    if (!at || !isfinite(value.number)) return -1;
  }
  return strcmp(at, ending) == 0 ? count : -1;
}

static const char *read_value(const char *at, const char *end, char *strings, BlScalar *value) {
  return *at == '"' ? read_string(at, end, strings, value) : read_number(at, value);
}

/* Reads the values, if all between them is as in the outline. */
static bool fits(BlOutliner *outliner, const BlOutline *outline, const char *at, const char *end) {
  int from = 0, strings_size = 0;
  if (!outline->size || outline->size > end - at) return false;
  for (int i = 0; i < outline->count; i++) {
    BlScalar *value = &outliner->values[i];
    int between = outline->marks[i] - from;
    if (between >= end - at || memcmp(at, outline->text + from, between) != 0) return false;
    value->start = strings_size;
    at = read_value(at + between, end, outliner->strings, value);
    if (!at || *at == ':') return false;
    strings_size += value->size > 0 ? value->size : 0;
    from = outline->marks[i] + 1;
  }
  return end - at == outline->size - from && memcmp(at, outline->text + from, end - at) == 0;
}

static bool draw(BlOutliner *outliner, BlOutline *outline, const char *at, const char *end) {
  outline->size = 0;
  char *out = outline->text;
  int count = 0, strings_size = 0;
  while (at < end) {
    if (*at != '"' && *at != '-' && !is_digit(*at)) {
      if (*at == '#' || !*at) return false;
      *out++ = *at++;
      continue;
    }
    if (count == BL_OUTLINE_VALUES) return false;
    BlScalar *value = &outliner->values[count];
    value->start = strings_size;
    const char *next = read_value(at, end, outliner->strings, value);
    if (!next || next > end) return false;
    if (*at == '"' && *next == ':') {
      out = mempcpy(out, at, next - at);
    } else {
      outline->marks[count++] = (int)(out - outline->text);
      *out++ = '#';
      strings_size += value->size > 0 ? value->size : 0;
    }
    at = next;
  }
  outline->size = (int)(out - outline->text);
  outline->count = count;
  return true;
}

bool bl_outline(BlOutliner *outliner, const char *json, size_t size) {
  if (size >= BL_OUTLINE_BYTES - 1) return false;
  outliner->is_new = false;
  /* They lie in the order in which they first came, which is likely to be repeated. */
  for (int tries = 0; tries < BL_RECENT_OUTLINES; tries++) {
    if (fits(outliner, &outliner->recent[outliner->current], json, json + size)) return true;
    outliner->current = (outliner->current + 1) % BL_RECENT_OUTLINES;
  }
  int place = (outliner->newest + 1) % BL_RECENT_OUTLINES;
  if (!draw(outliner, &outliner->recent[place], json, json + size)) return false;
  outliner->current = outliner->newest = place;
  return outliner->is_new = true;
}
