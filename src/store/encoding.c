#include "store/encoding.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

enum { BLOCK_BYTES = 128 * 1024, MAX_CHARACTER_BYTES = 4 };

/* By the byte-order mark, or by the zero bytes of two ASCII characters. */
static const char *wide_encoding(int fd) {
  char b[4] = {1, 1, 1, 1};
  bool whole = pread(fd, b, sizeof b, 0) == sizeof b;
  if (!memcmp(b, "\xff\xfe\0\0", 4)) return "UTF-32LE";
  if (!memcmp(b, "\0\0\xfe\xff", 4)) return "UTF-32BE";
  if (!memcmp(b, "\xff\xfe", 2) || (whole && b[0] && !b[1] && b[2] && !b[3])) return "UTF-16LE";
  if (!memcmp(b, "\xfe\xff", 2) || (whole && !b[0] && b[1] && !b[2] && b[3])) return "UTF-16BE";
  return NULL;
}

static size_t skip_ascii(const unsigned char *data, size_t at, size_t size) {
  for (uint64_t words[4]; at + sizeof words <= size; at += sizeof words) {
    memcpy(words, data + at, sizeof words);
    if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U) break;
  }
  while (at < size && data[at] < 0x80) at++;
  return at;
}

/* Western accents stand alone among ASCII letters. Cyrillic and East Asian code pages fill whole
 * words with high bytes, and a damaged UTF-8 file has good characters too: those stay unknown. */
Encoding encoding_of(int fd) {
  const char *wide = wide_encoding(fd);
  if (wide) return (Encoding){wide, -1};
  unsigned char block[BLOCK_BYTES];
  int64_t offset = 0, first_bad = -1, bad_bytes = 0, adjacent_bad_bytes = 0;
  bool may_be_1252 = true;
  for (ssize_t got; (got = pread(fd, block, sizeof block, offset)) > 0;) {
    size_t size = (size_t)got, at = 0;
    size_t stop = size == sizeof block ? size - MAX_CHARACTER_BYTES : size;
    while ((at = skip_ascii(block, at, stop)) < stop) {
      utf8proc_int32_t code;
      utf8proc_ssize_t width = utf8proc_iterate(block + at, (utf8proc_ssize_t)(size - at), &code);
      /* The five bytes are those that Windows-1252 leaves unassigned. */
      if (width > 0 || strchr("\x81\x8d\x8f\x90\x9d", block[at])) may_be_1252 = false;
      if (width <= 0) {
        if (bad_bytes++ == 0) first_bad = offset + (int64_t)at;
        adjacent_bad_bytes += at + 1 < size && block[at + 1] >= 0x80;
      }
      at += width > 0 ? (size_t)width : 1;
    }
    offset += (int64_t)at;
  }
  bool western = bad_bytes > 0 && may_be_1252 && adjacent_bad_bytes * 4 <= bad_bytes;
  return (Encoding){western ? "WINDOWS-1252" : NULL, first_bad};
}
