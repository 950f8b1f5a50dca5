#include "frame/vectors.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Text is judged a block at a time. No name or message has a whole block of a vector's bytes. */
enum { BLOCK_BYTES = 128 };

typedef uint8_t Lanes __attribute__((vector_size(16)));
typedef enum { OTHER, NUMBERS, BASE64 } Content;

static bool is_full(Lanes mask) {
  uint64_t halves[2];
  memcpy(halves, &mask, sizeof halves);
  return (halves[0] & halves[1]) == UINT64_MAX;
}

static Content content_of(const char *block) {
  Lanes numbers = ~(Lanes){0}, base64 = numbers;
  for (int at = 0; at < BLOCK_BYTES; at += sizeof(Lanes)) {
    Lanes text;
    memcpy(&text, block + at, sizeof text);
    Lanes shared = (Lanes)((text - '0' < 10) | (text == '+')), lower = text | 0x20;
    numbers &= shared | (Lanes)((text - ',' < 3) | (lower == 'e') | (text == ' ') | (text == '\n'));
    base64 &= shared | (Lanes)((lower - 'a' < 26) | (text == '/'));
  }
  return is_full(base64) ? BASE64 : is_full(numbers) ? NUMBERS : OTHER;
}

static void append_run(Buffer *buffer, Content content, const char *run, size_t size) {
  const char *first_comma = content == NUMBERS ? memchr(run, ',', size) : NULL;
  if (first_comma) {
    const char *last_comma = memrchr(run, ',', size);
    buffer_append(buffer, run, first_comma - run);
    buffer_append(buffer, last_comma, run + size - last_comma);
  } else {
    buffer_append(buffer, run, content == BASE64 ? BLOCK_BYTES : size);
  }
}

void vectors_append_shortened(Buffer *buffer, const char *bytes, size_t size) {
  const char *end = bytes + size;
  while (end - bytes >= BLOCK_BYTES) {
    const char *run = bytes;
    Content content = content_of(run);
    do bytes += BLOCK_BYTES;
    while (end - bytes >= BLOCK_BYTES && content_of(bytes) == content);
    append_run(buffer, content, run, bytes - run);
  }
  buffer_append(buffer, bytes, end - bytes);
}
