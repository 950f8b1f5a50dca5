#include "tokenizer/shortcuts.h"

#include <string.h>

#define LLAMA3_WORDS(digits)                                                                       \
  "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|" digits                             \
  "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"

/* A matcher returns the end of the match that starts at `at`, or UNSURE. */
enum { UNSURE = 0 };
typedef size_t Matcher(Text text, size_t at);

typedef enum { LETTER, DIGIT, SPACE, SYMBOL, BEYOND_ASCII, END } Kind;

static inline Kind kind_at(Text text, size_t at) {
  if (at >= text.size) return END;
  uint8_t byte = (uint8_t)text.data[at];
  if ((uint8_t)((byte | 0x20) - 'a') < 26) return LETTER;
  if (byte >= 0x80) return BEYOND_ASCII;
  if (byte >= '0' && byte <= '9') return DIGIT;
  return byte == ' ' || (byte >= '\t' && byte <= '\r') ? SPACE : SYMBOL;
}

/* A run that stops at a character beyond ASCII may go on there. */
static inline size_t settled(Text text, size_t end) {
  return end < text.size && (uint8_t)text.data[end] >= 0x80 ? UNSURE : end;
}

static inline size_t run_end(Text text, size_t at, Kind kind) {
  while (kind_at(text, at) == kind) at++;
  return settled(text, at);
}

/* Eight bytes at a time, because a loop that ends with each word is mispredicted once a word. */
static inline size_t letters_end(Text text, size_t at) {
  const uint64_t ones = 0x0101010101010101, high = 0x80 * ones;
  _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first byte must be the lowest");
  for (uint64_t block; at < text.size; at += sizeof block) {
    memcpy(&block, text.data + at, sizeof block);
    uint64_t lower = (block | 0x20 * ones) & ~high;
    uint64_t letters = (lower + (0x80 - 'a') * ones) & ~(lower + (0x7F - 'z') * ones) & ~block;
    uint64_t others = ~letters & high;
    if (others == 0) continue;
    at += (size_t)__builtin_ctzll(others) / 8;
    break;
  }
  return at < text.size ? settled(text, at) : text.size;
}

/* \s+(?!\S)|\s+ leaves the last space of several to the word that follows. */
static inline size_t spaces_end(Text text, size_t at) {
  size_t end = run_end(text, at, SPACE);
  return end > at + 1 && end < text.size ? end - 1 : end;
}

static inline size_t contraction_end(Text text, size_t at) {
  const char *rest = text.data + at + 1;
  if (at + 2 <= text.size && (*rest == 's' || *rest == 't' || *rest == 'm' || *rest == 'd')) {
    return at + 2;
  }
  bool longer = !memcmp(rest, "re", 2) || !memcmp(rest, "ve", 2) || !memcmp(rest, "ll", 2);
  return longer && at + 3 <= text.size ? at + 3 : run_end(text, at, SYMBOL);
}

static inline size_t match_letters(Text text, size_t at) {
  size_t body = at + (text.data[at] == ' ');
  return kind_at(text, body) == LETTER ? letters_end(text, body) : UNSURE;
}

static inline size_t match_gpt2(Text text, size_t at) {
  size_t body = at + (text.data[at] == ' ');
  Kind kind = kind_at(text, body);
  if (kind == LETTER) return letters_end(text, body);
  if (text.data[at] == '\'') return contraction_end(text, at);
  if (kind == DIGIT || kind == SYMBOL) return run_end(text, body, kind);
  return kind == BEYOND_ASCII ? UNSURE : spaces_end(text, at);
}

static inline size_t match_llama3(Text text, size_t at) {
  size_t body = at + (text.data[at] == ' ');
  Kind kind = kind_at(text, body);
  if (kind == LETTER) return letters_end(text, body);
  if (kind != SYMBOL || text.data[at] == '\'') return UNSURE;
  if (body == at && kind_at(text, at + 1) == LETTER) return letters_end(text, at + 1);
  size_t end = run_end(text, body, SYMBOL);
  if (end == UNSURE) return UNSURE;
  while (end < text.size && (text.data[end] == '\r' || text.data[end] == '\n')) end++;
  return end;
}

static inline size_t repeat(Matcher *match, Text text, size_t at, Spans *matches) {
  for (size_t end; at < text.size && (end = match(text, at)) != UNSURE; at = end) {
    spans_push(matches, at, end);
  }
  return at;
}

static size_t scan_letters(Text text, size_t at, Spans *matches) {
  return repeat(match_letters, text, at, matches);
}

static size_t scan_gpt2(Text text, size_t at, Spans *matches) {
  return repeat(match_gpt2, text, at, matches);
}

static size_t scan_llama3(Text text, size_t at, Spans *matches) {
  return repeat(match_llama3, text, at, matches);
}

Shortcut *shortcut_for(const char *expression) {
  if (strcmp(expression, GPT2_WORDS) == 0) return scan_gpt2;
  if (strcmp(expression, LLAMA3_WORDS("\\p{N}{1,3}")) == 0) return scan_llama3;
  if (strcmp(expression, LLAMA3_WORDS("\\p{N}")) == 0) return scan_llama3;
  return strcmp(expression, "\\s?\\p{L}+") == 0 ? scan_letters : NULL;
}
