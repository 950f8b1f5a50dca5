/* UTF-8 and the character classes that tokenizers split on. Text is valid UTF-8 unless a comment
 * says otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

enum { REPLACEMENT_CHARACTER = 0xFFFD };

typedef struct {
  const char *data;
  size_t size;
} Text;

#define TEXT(literal) ((Text){(literal), sizeof(literal) - 1})

/* What stands for a space in the vocabularies of SentencePiece: U+2581. */
#define WORD_MARKER "▁"

/* Word scanners and cache keys read whole blocks, so every text that is being encoded lies in a
 * buffer with this many readable bytes after its end. */
enum { TEXT_SLACK = 32 };

/* The contents of `buffer`, with that slack. */
Text text_of(Buffer *buffer);
bool text_starts_with(Text text, Text prefix);

static inline Text text_slice(Text text, size_t start, size_t end) {
  return (Text){text.data + start, end - start};
}

static inline size_t unicode_size(char lead) {
  uint8_t byte = (uint8_t)lead;
  return byte < 0x80 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

/* The character at `*at`, which moves past it. */
static inline int32_t unicode_next(const char *data, size_t *at) {
  size_t size = unicode_size(data[*at]);
  int32_t code = (uint8_t)data[(*at)++];
  if (size == 1) return code;
  code &= 0x7F >> size;
  while (--size > 0) code = code << 6 | (data[(*at)++] & 0x3F);
  return code;
}

/* The character that ends at `*at`, which moves to its start. */
int32_t unicode_previous(const char *data, size_t *at);
void unicode_append(Buffer *out, int32_t code);

/* How many bytes at the start of any `data` are ASCII, and how many are valid UTF-8. */
size_t unicode_ascii_prefix(const char *data, size_t size);
size_t unicode_valid_prefix(const char *data, size_t size);

/* Appends any bytes, with U+FFFD for each sequence that is not UTF-8. */
void unicode_append_repaired(Buffer *out, const char *data, size_t size);

typedef bool CharClass(int32_t code);
CharClass unicode_is_space, unicode_is_number, unicode_is_punctuation, unicode_is_old_punctuation,
    unicode_is_word, unicode_is_mark, unicode_is_nonspacing_mark, unicode_is_control;

/* Where the white space that starts at `at` ends, and where that which ends there starts. */
size_t unicode_skip_spaces(Text text, size_t at);
size_t unicode_skip_spaces_back(Text text, size_t at, size_t lowest);

/* Byte-level vocabularies spell each byte as a printable character. The second function undoes the
 * first, and appends nothing and gives false for a text with any other character. */
void unicode_spell_bytes(Buffer *out, Text bytes);
bool unicode_unspell_bytes(Buffer *out, Text spelled);
