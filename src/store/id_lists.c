#include "store/id_lists.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"

static const char KEY[] = "\"hash_ids\":";

/* What is between a list's brackets. */
typedef struct {
  const char *text;
  size_t size, commas;
} IdList;

enum { RUN_BYTES = 64 };

/* Counts the commas, and notes whether there is more than plain numbers. Runs of a fixed length let
 * the compiler take many bytes at once. */
static inline size_t count_in_run(const char *text, size_t size, bool *other) {
  unsigned char commas = 0, others = 0;
  for (size_t i = 0; i < size; i++) {
    commas += text[i] == ',';
    others |= (text[i] > '9') | (text[i] == '"');
  }
  *other |= others;
  return commas;
}

static size_t count_commas(const char *text, size_t size, bool *other) {
  size_t commas = 0;
  for (; size >= RUN_BYTES; text += RUN_BYTES, size -= RUN_BYTES)
    commas += count_in_run(text, RUN_BYTES, other);
  return commas + count_in_run(text, size, other);
}

/* The bytes at the start of both, in whole ids with their commas. */
static size_t common_size(const IdList *a, const IdList *b) {
  enum { STEP = 128 };
  size_t most = a->size < b->size ? a->size : b->size, size = 0;
  while (size + STEP <= most && memcmp(a->text + size, b->text + size, STEP) == 0) size += STEP;
  while (size < most && a->text[size] == b->text[size]) size++;
  while (size > 0 && a->text[size - 1] != ',') size--;
  return size;
}

const char *bl_id_lists_shorten(const char *json, size_t *size, bool count_only) {
  static Buffer out;
  const char *end = json + *size, *copied = json, *at = json;
  IdList last = {.text = json};
  size_t lists = 0;
  out.size = 0;
  while ((at = memmem(at, (size_t)(end - at), KEY, strlen(KEY)))) {
    at += strlen(KEY);
    while (at < end && isspace((unsigned char)*at)) at++;
    const char *close = at < end && *at == '[' ? memchr(at, ']', (size_t)(end - at)) : NULL;
    if (!close) continue;
    IdList list = {.text = at + 1, .size = (size_t)(close - at - 1)};
    size_t common = common_size(&list, &last), added = list.size - common;
    const char *own = list.text + common;
    bool other = false;
    size_t kept = last.commas - count_commas(last.text + common, last.size - common, &other);
    list.commas = kept + count_commas(own, added, &other);
    if (other || (count_only && !list.commas)) continue;
    lists++;
    buffer_append(&out, copied, (size_t)(at - copied));
    if (count_only) {
      buffer_printf(&out, "{\"kept\":%zu}", list.commas + 1);
    } else {
      buffer_append(&out, "[", 1);
      buffer_append(&out, own, added);
      buffer_printf(&out, "],\"hash_list\":[%zu,%zu]", lists, kept);
    }
    copied = at = close + 1;
    last = list;
  }
  if (lists == 0) return json;
  buffer_append(&out, copied, (size_t)(end - copied));
  *size = out.size;
  return out.data;
}
