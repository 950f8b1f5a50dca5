/* Input: a byte that chooses the framing and the limit, a byte for the size of reads, the stream.
 * Property: the frames do not depend on where the reads were cut. */
#include "frame/framer.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  if (size < 3) return 0;
  Framing framing = (Framing)(input[0] % 4);
  size_t limit = input[0] & 4 ? SMALL_LIMIT : LARGE_LIMIT;
  Outcome whole = cut(framing, limit, input + 2, size - 2, size);
  Outcome pieces = cut(framing, limit, input + 2, size - 2, 1 + input[1] % 32);
  if (size < limit) REQUIRE(whole.fitted && pieces.fitted);
  if (whole.fitted && pieces.fitted) REQUIRE(fuzz_same(&whole.frames, &pieces.frames));
  buffer_free(&whole.frames);
  buffer_free(&pieces.frames);
  return 0;
}
