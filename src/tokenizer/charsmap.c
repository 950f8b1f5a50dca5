#include "tokenizer/charsmap.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/alloc.h"
#include "base/openssl.h"

/* Hugging Face looks up a grapheme of up to this size whole, and a longer one by characters. */
enum { MAX_GRAPHEME_BYTES = 5 };

/* The data is the byte size of a double-array trie, its 32-bit units, then the replacements as C
 * strings. A leaf of the trie holds an offset into those. */
struct Charsmap {
  uint32_t *data;
  const uint32_t *units;
  size_t unit_count;
  Text replacements;
  bool kept[128]; /* ASCII that stays as it is when more ASCII follows */
};

static size_t unit_offset(uint32_t unit) {
  return (size_t)(unit >> 10) << ((unit & 1 << 9) >> 6);
}
static uint32_t unit_label(uint32_t unit) {
  return unit & 0x800000FF;
}
static bool unit_has_leaf(uint32_t unit) {
  return unit >> 8 & 1;
}

/* The replacement for the shortest prefix of `key` that has one, or NULL. */
static const char *look_up(const Charsmap *map, Text key) {
  size_t node = unit_offset(map->units[0]);
  for (size_t at = 0; at < key.size && key.data[at] != '\0'; at++) {
    uint8_t byte = (uint8_t)key.data[at];
    node ^= byte;
    if (node >= map->unit_count || unit_label(map->units[node]) != byte) return NULL;
    uint32_t unit = map->units[node];
    node ^= unit_offset(unit);
    if (!unit_has_leaf(unit) || node >= map->unit_count) continue;
    size_t offset = map->units[node] & 0x7FFFFFFF;
    return offset < map->replacements.size ? map->replacements.data + offset : NULL;
  }
  return NULL;
}

Charsmap *charsmap_new(Text base64, Fault *fault) {
  Charsmap *map = xcalloc(1, sizeof *map);
  map->data = xcalloc(base64.size / 4 + 2, sizeof *map->data); /* the zeros end the last string */
  int size = openssl()->EVP_DecodeBlock((uint8_t *)map->data, (const uint8_t *)base64.data,
                                        (int)base64.size);
  size_t trie_size = map->data[0], header_size = sizeof *map->data;
  if (size < 0 || trie_size < header_size || header_size + trie_size > (size_t)size) {
    fault_set(fault, "\"precompiled_charsmap\" is damaged");
    charsmap_free(map);
    return NULL;
  }
  map->units = map->data + 1;
  map->unit_count = trie_size / sizeof *map->units;
  map->replacements =
      text_slice((Text){(const char *)map->data, 0}, header_size + trie_size, (size_t)size);
  for (int byte = 0; byte < 128; byte++) {
    map->kept[byte] = byte != '\r' && !look_up(map, (Text){&(char){(char)byte}, 1});
  }
  return map;
}

static size_t grapheme_end(Text text, size_t at) {
  utf8proc_int32_t state = 0;
  int32_t previous = unicode_next(text.data, &at);
  while (at < text.size) {
    size_t after = at;
    int32_t code = unicode_next(text.data, &after);
    if (utf8proc_grapheme_break_stateful(previous, code, &state)) break;
    previous = code;
    at = after;
  }
  return at;
}

static bool replace(const Charsmap *map, Text key, Buffer *out) {
  const char *replacement = look_up(map, key);
  if (replacement) unicode_append_repaired(out, replacement, strlen(replacement));
  return replacement != NULL;
}

static void apply_to_grapheme(const Charsmap *map, Text grapheme, Buffer *out) {
  if (grapheme.size <= MAX_GRAPHEME_BYTES && replace(map, grapheme, out)) return;
  for (size_t at = 0; at < grapheme.size;) {
    Text character = {grapheme.data + at, unicode_size(grapheme.data[at])};
    if (!replace(map, character, out)) buffer_append(out, character.data, character.size);
    at += character.size;
  }
}

void charsmap_apply(const Charsmap *map, Text text, Buffer *out) {
  const uint8_t *bytes = (const uint8_t *)text.data;
  for (size_t at = 0; at < text.size;) {
    size_t start = at;
    while (at + 1 < text.size && (bytes[at] | bytes[at + 1]) < 0x80 && map->kept[bytes[at]]) at++;
    buffer_append(out, text.data + start, at - start);
    size_t end = grapheme_end(text, at);
    apply_to_grapheme(map, text_slice(text, at, end), out);
    at = end;
  }
}

void charsmap_free(Charsmap *map) {
  if (!map) return;
  free(map->data);
  free(map);
}
