#include "tokenizer/unicode.h"

#include <string.h>
#include <utf8proc.h>

Text text_of(Buffer *buffer) {
  buffer_reserve(buffer, TEXT_SLACK);
  memset(buffer->data + buffer->size, 0, TEXT_SLACK);
  return (Text){buffer->data, buffer->size};
}

bool text_starts_with(Text text, Text prefix) {
  if (prefix.size == 0) return true;
  return text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
}

static bool is_continuation(char byte) {
  return (byte & 0xC0) == 0x80;
}

int32_t unicode_previous(const char *data, size_t *at) {
  do --*at;
  while (is_continuation(data[*at]));
  size_t start = *at;
  return unicode_next(data, &start);
}

void unicode_append(Buffer *out, int32_t code) {
  utf8proc_uint8_t bytes[4];
  buffer_append(out, bytes, (size_t)utf8proc_encode_char(code, bytes));
}

size_t unicode_ascii_prefix(const char *data, size_t size) {
  size_t at = 0;
  for (uint64_t block[2]; at + sizeof block <= size; at += sizeof block) {
    memcpy(block, data + at, sizeof block);
    if ((block[0] | block[1]) & 0x8080808080808080) break;
  }
  while (at < size && (uint8_t)data[at] < 0x80) at++;
  return at;
}

/* How many bytes belong to the sequence that a non-ASCII byte starts, and whether it is whole. */
static size_t sequence_size(const char *data, size_t size, bool *whole) {
  uint8_t lead = (uint8_t)data[0];
  *whole = false;
  if (lead < 0xC2 || lead > 0xF4 || size < 2) return 1;
  uint8_t lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if ((uint8_t)data[1] < lowest || (uint8_t)data[1] > highest) return 1;
  size_t wanted = unicode_size(data[0]), found = 2;
  while (found < wanted && found < size && is_continuation(data[found])) found++;
  *whole = found == wanted;
  return found;
}

size_t unicode_valid_prefix(const char *data, size_t size) {
  size_t at = 0;
  while (at < size) {
    bool whole = true;
    size_t step = (uint8_t)data[at] < 0x80 ? unicode_ascii_prefix(data + at, size - at)
                                           : sequence_size(data + at, size - at, &whole);
    if (!whole) break;
    at += step;
  }
  return at;
}

void unicode_append_repaired(Buffer *out, const char *data, size_t size) {
  for (size_t at = 0; at < size;) {
    size_t valid = unicode_valid_prefix(data + at, size - at);
    buffer_append(out, data + at, valid);
    at += valid;
    if (at == size) break;
    bool whole;
    at += sequence_size(data + at, size - at, &whole);
    unicode_append(out, REPLACEMENT_CHARACTER);
  }
}

static bool category_between(int32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

bool unicode_is_space(int32_t code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || category_between(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

size_t unicode_skip_spaces(Text text, size_t at) {
  for (size_t next = at; next < text.size && unicode_is_space(unicode_next(text.data, &next));) {
    at = next;
  }
  return at;
}

size_t unicode_skip_spaces_back(Text text, size_t at, size_t lowest) {
  for (size_t next = at; next > lowest && unicode_is_space(unicode_previous(text.data, &next));) {
    at = next;
  }
  return at;
}

bool unicode_is_number(int32_t code) {
  return category_between(code, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

/* As BERT has it: ASCII symbols such as $ and + count too. */
bool unicode_is_punctuation(int32_t code) {
  return category_between(code, UTF8PROC_CATEGORY_PC,
                          code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

bool unicode_is_word(int32_t code) {
  bool joiner = code == 0x200C || code == 0x200D;
  bool enclosed_letter =
      (code >= 0x24B6 && code <= 0x24E9) || (code >= 0x1F130 && code <= 0x1F149) ||
      (code >= 0x1F150 && code <= 0x1F169) || (code >= 0x1F170 && code <= 0x1F189);
  return joiner || enclosed_letter || utf8proc_category(code) == UTF8PROC_CATEGORY_PC ||
         category_between(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL);
}

/* Hugging Face's library classes some characters by old tables: Unicode 9 for marks, and Unicode 8
 * for nonspacing marks, format characters and punctuation. These sorted ranges hold what has joined
 * each class from then to Unicode 18. They may span characters of other classes. */
typedef struct {
  int32_t first, last;
} Range;

static const Range MARKS_AFTER_9[] = {
    {0x5C8, 0x5C9},     {0x7FD, 0x7FD},     {0x897, 0x8D3},     {0x9FE, 0x9FE},
    {0xAFA, 0xAFF},     {0xB53, 0xB55},     {0xC04, 0xC3C},     {0xCF3, 0xD00},
    {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},     {0xECE, 0xECE},
    {0x1715, 0x1715},   {0x180F, 0x180F},   {0x1ABF, 0x1AF0},   {0x1CF7, 0x1CF7},
    {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0xA8FF, 0xA8FF},   {0x10D24, 0x10F85},
    {0x11070, 0x11074}, {0x110C2, 0x110C2}, {0x11145, 0x11146}, {0x111C9, 0x111C9},
    {0x111CE, 0x111CF}, {0x11241, 0x11241}, {0x1133B, 0x1133B}, {0x113B8, 0x113E2},
    {0x1145E, 0x1145E}, {0x1182C, 0x11B67}, {0x11D31, 0x1612F}, {0x16F4F, 0x16F4F},
    {0x16F7F, 0x16F87}, {0x16FE4, 0x16FF1}, {0x1CF00, 0x1D128}, {0x1D250, 0x1D281},
    {0x1E08F, 0x1E6F5}};
static const Range NONSPACING_IN_9[] = {{0x8D4, 0x8E1},     {0x1885, 0x1886},   {0x1DFB, 0x1DFB},
                                        {0xA8C5, 0xA8C5},   {0xA9BD, 0xA9BD},   {0x1123E, 0x1123E},
                                        {0x11438, 0x11446}, {0x11C30, 0x11CB6}, {0x1E000, 0x1E02A},
                                        {0x1E944, 0x1E94A}};
static const Range FORMATS_AFTER_8[] = {
    {0x890, 0x891}, {0x8E2, 0x8E2}, {0x110CD, 0x110CD}, {0x13430, 0x1343F}};
static const Range PUNCTUATION_AFTER_8[] = {
    {0x61D, 0x61D},     {0x9FD, 0xA76},     {0xC77, 0xC84},     {0x1B4E, 0x1B4F},
    {0x1B7D, 0x1B7F},   {0x2E43, 0x2E63},   {0x10D6E, 0x10F89}, {0x113D4, 0x1145D},
    {0x11660, 0x116B9}, {0x1183B, 0x11FFF}, {0x12FF1, 0x12FF2}, {0x16D6D, 0x16FE2},
    {0x1E5FF, 0x1E95F}};

static bool in_ranges(int32_t code, const Range *ranges, size_t count) {
  for (size_t i = 0; i < count && ranges[i].first <= code; i++) {
    if (code <= ranges[i].last) return true;
  }
  return false;
}

#define IN_RANGES(code, ranges) in_ranges(code, ranges, sizeof(ranges) / sizeof *(ranges))

bool unicode_is_old_punctuation(int32_t code) {
  bool reclassed_since = code == 0x166D || code == 0x111C9;
  return reclassed_since || (unicode_is_punctuation(code) && !IN_RANGES(code, PUNCTUATION_AFTER_8));
}

bool unicode_is_mark(int32_t code) {
  bool letter_since = code == 0x1CF2 || code == 0x1CF3;
  return letter_since || (category_between(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) &&
                          !IN_RANGES(code, MARKS_AFTER_9));
}

bool unicode_is_nonspacing_mark(int32_t code) {
  bool spacing_since = code == 0x1734 || code == 0x1171E;
  return spacing_since || (utf8proc_category(code) == UTF8PROC_CATEGORY_MN &&
                           !IN_RANGES(code, MARKS_AFTER_9) && !IN_RANGES(code, NONSPACING_IN_9));
}

bool unicode_is_control(int32_t code) {
  return category_between(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) &&
         !IN_RANGES(code, FORMATS_AFTER_8);
}

/* The bytes that Latin-1 cannot print take the characters from U+0100 on, in order. */
static int32_t spelling(uint8_t byte) {
  if (byte <= ' ') return 0x100 + byte;
  if (byte >= 0x7F && byte <= 0xA0) return 0x121 + byte - 0x7F;
  return byte == 0xAD ? 0x143 : byte;
}

void unicode_spell_bytes(Buffer *out, Text bytes) {
  buffer_reserve(out, 2 * bytes.size + 1);
  char *to = out->data + out->size;
  for (size_t at = 0; at < bytes.size; at++) {
    int32_t code = spelling((uint8_t)bytes.data[at]);
    if (code >= 0x80) *to++ = (char)(0xC0 | code >> 6);
    *to++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3F) : code);
  }
  *to = '\0';
  out->size = (size_t)(to - out->data);
}

bool unicode_unspell_bytes(Buffer *out, Text spelled) {
  size_t size_before = out->size;
  for (size_t at = 0; at < spelled.size;) {
    int32_t code = unicode_next(spelled.data, &at);
    uint8_t byte = (uint8_t)(code == 0x143 ? 0xAD : code >= 0x121 ? code - 0x121 + 0x7F : code);
    if (spelling(byte) != code) {
      out->size = size_before;
      return false;
    }
    buffer_append(out, &byte, 1);
  }
  return true;
}
