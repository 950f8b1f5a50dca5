/* Input: a byte that chooses the framing and the limit, a byte for the size of reads, the stream.
 * Property: the frames do not depend on where the reads were cut. */
#include <arpa/inet.h>
#include <zlib.h>

#include "frame/eventstream.h"
#include "fuzz.h"

enum { SMALL_LIMIT = 24, LARGE_LIMIT = 1 << 20 };

typedef struct {
  Framing framing;
  Buffer frames;
  bool fitted;
} Outcome;

static void keep_frame(void *user, const Frame *frame) {
  Outcome *outcome = user;
  REQUIRE(frame->name != NULL && frame->data != NULL);
  if (outcome->framing != FRAMING_RAW) { /* raw frames are the reads themselves */
    buffer_printf(&outcome->frames, "|%d %zu %zu|", frame->kind, frame->name_size, frame->size);
  }
  buffer_append(&outcome->frames, frame->name, frame->name_size);
  buffer_append(&outcome->frames, frame->data, frame->size);
}

static Outcome cut(Framing framing, size_t limit, const uint8_t *bytes, size_t size, size_t step) {
  Outcome outcome = {.framing = framing, .fitted = true};
  Framer framer;
  framer_init(&framer, framing, limit, keep_frame, &outcome);
  for (size_t at = 0; at < size && outcome.fitted; at += step) {
    size_t read_size = size - at < step ? size - at : step;
    char *read = fuzz_copy(bytes + at, read_size);
    outcome.fitted = framer_feed(&framer, read, read_size);
    free(read);
  }
  if (outcome.fitted) framer_finish(&framer);
  framer_free(&framer);
  return outcome;
}

static void put_checksum(uint8_t *bytes, size_t size) {
  memcpy(bytes + size, &(uint32_t){htonl((uint32_t)crc32(0, bytes, (uInt)size))}, 4);
}

/* No mutation would get past an event stream's checksums to its headers. */
static void mend_checksums(uint8_t *bytes, size_t size) {
  for (uint32_t total = 0; size >= EVENTSTREAM_PRELUDE_BYTES; bytes += total, size -= total) {
    put_checksum(bytes, 8);
    memcpy(&total, bytes, 4);
    total = ntohl(total);
    if (total > size || total < EVENTSTREAM_PRELUDE_BYTES + EVENTSTREAM_CHECKSUM_BYTES) return;
    put_checksum(bytes, total - EVENTSTREAM_CHECKSUM_BYTES);
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  if (size < 3) return 0;
  Framing framing = input[0] & 8 ? FRAMING_EVENTSTREAM : (Framing)(input[0] % 4);
  size_t limit = input[0] & 4 ? SMALL_LIMIT : LARGE_LIMIT;
  uint8_t *stream = (uint8_t *)fuzz_copy(input + 2, size - 2);
  if (framing == FRAMING_EVENTSTREAM && input[0] & 16) mend_checksums(stream, size - 2);
  Outcome whole = cut(framing, limit, stream, size - 2, size);
  Outcome pieces = cut(framing, limit, stream, size - 2, 1 + input[1] % 32);
  free(stream);
  /* An event stream's message is refused by the size that it claims. */
  if (framing == FRAMING_EVENTSTREAM) REQUIRE(whole.fitted == pieces.fitted);
  if (size < limit && framing != FRAMING_EVENTSTREAM) REQUIRE(whole.fitted && pieces.fitted);
  if (whole.fitted && pieces.fitted) REQUIRE(fuzz_same(&whole.frames, &pieces.frames));
  buffer_free(&whole.frames);
  buffer_free(&pieces.frames);
  return 0;
}
