#include "frame/eventstream.h"

#include <stdint.h>
#include <string.h>
#include <zlib.h>

enum { OVERHEAD_BYTES = EVENTSTREAM_PRELUDE_BYTES + EVENTSTREAM_CHECKSUM_BYTES, SIZED = -1 };

/* The size of a header's value, by its type. */
static const int VALUE_BYTES[] = {0, 0, 1, 2, 4, 8, SIZED, SIZED, 8, 16};

typedef struct {
  const char *text;
  size_t size;
} Span;

static uint32_t big_endian(const char *bytes, size_t size) {
  uint32_t value = 0;
  for (size_t i = 0; i < size; i++) value = value << 8 | (unsigned char)bytes[i];
  return value;
}

/* Whether the checksum that follows these bytes is theirs. */
static bool is_intact(const char *bytes, size_t size) {
  return crc32(0, (const Bytef *)bytes, (uInt)size) == big_endian(bytes + size, 4);
}

static bool take(Span *rest, size_t size, Span *taken) {
  if (size > rest->size) return false;
  *taken = (Span){rest->text, size};
  *rest = (Span){rest->text + size, rest->size - size};
  return true;
}

static bool take_sized(Span *rest, size_t length_bytes, Span *taken) {
  return take(rest, length_bytes, taken) &&
         take(rest, big_endian(taken->text, length_bytes), taken);
}

static bool take_header(Span *rest, Span *name, Span *value) {
  if (!take_sized(rest, 1, name) || !take(rest, 1, value)) return false;
  size_t type = big_endian(value->text, 1);
  if (type >= sizeof VALUE_BYTES / sizeof *VALUE_BYTES) return false;
  return VALUE_BYTES[type] == SIZED ? take_sized(rest, 2, value)
                                    : take(rest, (size_t)VALUE_BYTES[type], value);
}

static bool is(Span span, const char *word) {
  return span.size == strlen(word) && memcmp(span.text, word, span.size) == 0;
}

static void report_damage(Framer *framer, const char *what) {
  framer->damaged = true;
  framer->partial.size = 0;
  framer->sink(framer->user,
               &(Frame){.kind = FRAME_DAMAGED, .name = "", .data = what, .size = strlen(what)});
}

static void take_message(Framer *framer, const char *bytes, size_t size) {
  size_t headers_size = big_endian(bytes + 4, 4);
  if (!is_intact(bytes, size - EVENTSTREAM_CHECKSUM_BYTES)) {
    report_damage(framer, "a message of the event stream fails its checksum");
    return;
  }
  Span rest = {bytes + EVENTSTREAM_PRELUDE_BYTES, headers_size}, name, value;
  Frame frame = {
      .name = "", .data = rest.text + rest.size, .size = size - OVERHEAD_BYTES - rest.size};
  while (rest.size > 0) {
    if (!take_header(&rest, &name, &value)) {
      report_damage(framer, "a message of the event stream has a malformed header");
      return;
    }
    if (is(name, ":event-type") || is(name, ":exception-type") || is(name, ":error-code")) {
      frame.name = value.text;
      frame.name_size = value.size;
    } else if (is(name, ":error-message")) {
      frame.data = value.text;
      frame.size = value.size;
    } else if (is(name, ":message-type") && !is(value, "event")) {
      frame.kind = FRAME_ERROR;
    }
  }
  framer->sink(framer->user, &frame);
}

/* Moves bytes to the message so far, and says whether it now has `wanted` of them. */
static bool fill(Buffer *message, size_t wanted, Span *rest) {
  size_t missing = wanted > message->size ? wanted - message->size : 0;
  Span taken = *rest;
  take(rest, missing < rest->size ? missing : rest->size, &taken);
  buffer_append(message, taken.text, taken.size);
  return message->size >= wanted;
}

bool eventstream_feed(Framer *framer, const char *bytes, size_t size) {
  Buffer *message = &framer->partial;
  Span rest = {bytes, size};
  while (!framer->damaged && fill(message, EVENTSTREAM_PRELUDE_BYTES, &rest)) {
    size_t total = big_endian(message->data, 4), headers_size = big_endian(message->data + 4, 4);
    if (!is_intact(message->data, 8) || total < OVERHEAD_BYTES + headers_size) {
      report_damage(framer,
                    "the reply is not an AWS event stream, or a message's prelude is damaged");
    } else if (total > framer->max_frame_bytes) {
      return false;
    } else if (fill(message, total, &rest)) {
      take_message(framer, message->data, total);
      message->size = 0;
    } else {
      break;
    }
  }
  return true;
}
