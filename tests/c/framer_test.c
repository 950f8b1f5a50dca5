#include "frame/framer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "base/rng.h"

#define BOM "\xEF\xBB\xBF"
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const size_t NO_LIMIT = SIZE_MAX / 2;

/* Writes each frame as KIND(name|data). */
static const char LETTERS[] = {[FRAME_DATA] = 'D', [FRAME_STRAY] = 'S', [FRAME_UNFINISHED] = 'U'};

static void log_frame(void *user, const Frame *frame) {
  Buffer *log = user;
  buffer_printf(log, "%c(", LETTERS[frame->kind]);
  buffer_append(log, frame->name, frame->name_size);
  buffer_append_text(log, "|");
  buffer_append(log, frame->data, frame->size);
  buffer_append_text(log, ")");
}

/* Each read gets memory of its own that is spoilt afterwards, as libcurl's is. */
static bool feed_copy(Framer *framer, const char *bytes, size_t size) {
  char *copy = xmalloc(size + 1);
  memcpy(copy, bytes, size);
  bool accepted = framer_feed(framer, copy, size);
  explicit_bzero(copy, size);
  free(copy);
  return accepted;
}

/* Feeds `first` bytes, then `step` at a time. */
static void check_cut(Framing framing, size_t limit, const char *stream, size_t first, size_t step,
                      const char *expected) {
  Buffer log = {0};
  Framer framer;
  framer_init(&framer, framing, limit, log_frame, &log);
  size_t size = strlen(stream);
  bool accepted = feed_copy(&framer, stream, first);
  for (size_t at = first; accepted && at < size; at += step) {
    accepted = feed_copy(&framer, stream + at, size - at < step ? size - at : step);
  }
  if (accepted) {
    framer_finish(&framer);
  }
  buffer_append_text(&log, accepted ? "." : "!");
  assert_string_equal(log.data, expected);
  framer_free(&framer);
  buffer_free(&log);
}

static void check_every_cut(Framing framing, size_t limit, const char *stream,
                            const char *expected) {
  size_t size = strlen(stream);
  for (size_t first = 0; first <= size; first++) {
    check_cut(framing, limit, stream, first, size, expected);
  }
  for (size_t step = 1; step <= 7; step++) {
    check_cut(framing, limit, stream, 0, step, expected);
  }
}

static void check_sse(const char *stream, const char *expected) {
  check_every_cut(FRAMING_SSE, NO_LIMIT, stream, expected);
}

static void sse_follows_the_standard(void **state) {
  (void)state;
  check_sse("data: a b\n\ndata:\xE2\x82\xAC\r\n\r\n", "D(|a b)D(|\xE2\x82\xAC).");
  check_sse("data:  two spaces \r\r", "D(| two spaces ).");
  check_sse(":\n\n: ping\n\nid: 1\nretry: 5\nid\n\n", ".");
  check_sse("data\n\ndata\ndata\n\ndata: a\n: no\ndata: b\n\n", "D(|)D(|\n)D(|a\nb).");
  check_sse("event: a\nevent: b\ndata: 1\n\ndata: 2\n\n", "D(b|1)D(|2).");
  check_sse("event: lost\n\ndata: 1\nevent: late\n\n", "D(late|1).");
  check_sse(BOM "data: 1\n\n" BOM "data: 2\n\n", "D(|1)S(|" BOM "data: 2).");
}

static void sse_keeps_what_the_standard_drops(void **state) {
  (void)state;
  check_sse("error: {}\n\nData: 1\ndata: 2\n\n", "S(|error: {})S(|Data: 1)D(|2).");
  check_sse("{\n  \"error\": 1\n}", "S(|{\n  \"error\": 1\n}).");
  check_sse("data: 1\n\ndata: {\"a", "D(|1)U(|{\"a).");
  check_sse("event: end\ndata: 1\n", "U(end|1).");
}

static void a_bare_cr_dispatches_at_once(void **state) {
  (void)state;
  Buffer log = {0};
  Framer framer;
  framer_init(&framer, FRAMING_SSE, NO_LIMIT, log_frame, &log);
  assert_true(feed_copy(&framer, "data: 1\r\n\r", 10));
  assert_string_equal(log.data, "D(|1)");
  framer_free(&framer);
  buffer_free(&log);
}

static void other_framings(void **state) {
  (void)state;
  check_every_cut(FRAMING_NDJSON, NO_LIMIT, BOM "1\r\n\n\r\n2 \r3\n4", "D(|1)D(|2 \r3)U(|4).");
  check_every_cut(FRAMING_BODY, NO_LIMIT, BOM "a\n\nb", "D(|a\n\nb).");
  check_every_cut(FRAMING_BODY, NO_LIMIT, "", "D(|).");
  check_cut(FRAMING_RAW, 1, "ab\ncd", 0, 3, "D(|ab\n)D(|cd).");
}

static void the_limit_does_not_depend_on_the_cuts(void **state) {
  (void)state;
  check_every_cut(FRAMING_SSE, 10, "data: 1234\n\ndata: 1234\n\n", "D(|1234)D(|1234).");
  check_every_cut(FRAMING_SSE, 10, "data: 1\n\ndata: 12345\n\n", "D(|1)!");
  check_every_cut(FRAMING_SSE, 10, "data:1\ndata:2\ndata:3\ndata:4\n\n", "!");
  check_every_cut(FRAMING_NDJSON, 3, "123\n1234\n", "D(|123)!");
  check_every_cut(FRAMING_BODY, 3, "1234", "!");
}

static void whole_frames_are_not_copied(void **state) {
  (void)state;
  static const char stream[] = "event: a\ndata: 1\n\n: ping\n\ndata: 2\r\n\r\n";
  Buffer log = {0};
  Framer framer;
  framer_init(&framer, FRAMING_SSE, NO_LIMIT, log_frame, &log);
  assert_true(framer_feed(&framer, stream, strlen(stream)));
  assert_string_equal(log.data, "D(a|1)D(|2)");
  assert_int_equal(framer.partial.capacity + framer.data.copy.capacity + framer.name.copy.capacity,
                   0);
  buffer_free(&log);
}

static const char *pick(uint64_t *rng, const char *const *choices, size_t count) {
  return choices[rng_next(rng) % count];
}

static void spell_line_end(Buffer *stream, uint64_t *rng) {
  static const char *const ends[] = {"\r", "\r\n", "\n"};
  /* CR and then LF would be one line end, not two. */
  bool after_cr = stream->size > 0 && stream->data[stream->size - 1] == '\r';
  buffer_append_text(stream, pick(rng, ends, after_cr ? 2 : 3));
}

static void spell_field(Buffer *stream, uint64_t *rng, const char *name, const char *value) {
  static const char *const noise[] = {":", ": ping", ":data: no", "id: 7", "retry:10", "id"};
  while (rng_next(rng) % 4 == 0) {
    buffer_append_text(stream, pick(rng, noise, COUNT(noise)));
    spell_line_end(stream, rng);
  }
  static const char *const separators[] = {": ", ":", ""};
  size_t legal = value[0] == ' ' ? 1 : value[0] ? 2 : 3;
  buffer_printf(stream, "%s%s%s", name, pick(rng, separators, legal), value);
  spell_line_end(stream, rng);
}

static void spell_event(Buffer *stream, Buffer *expected, uint64_t *rng) {
  static const char *const names[] = {"", "", "delta", "a b"};
  static const char *const lines[] = {"{\"t\":\"a b\"}", "",       " x ", "\xE2\x82\xAC",
                                      "data: x",         "[DONE]", ":",   BOM};
  const char *name = pick(rng, names, COUNT(names));
  uint64_t line_count = 1 + (rng_next(rng) % 3);
  uint64_t name_before = rng_next(rng) % (line_count + 1);
  buffer_printf(expected, "D(%s|", name);
  for (uint64_t i = 0; i <= line_count; i++) {
    if (i == name_before && name[0]) {
      spell_field(stream, rng, "event", name);
    }
    if (i < line_count) {
      const char *line = pick(rng, lines, COUNT(lines));
      spell_field(stream, rng, "data", line);
      buffer_printf(expected, "%s%s", i > 0 ? "\n" : "", line);
    }
  }
  buffer_append_text(expected, ")");
  do {
    spell_line_end(stream, rng);
  } while (rng_next(rng) % 5 == 0);
}

static void every_spelling_cut_anywhere_gives_the_same_events(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 500; seed++) {
    uint64_t rng = seed;
    Buffer stream = {0};
    Buffer expected = {0};
    buffer_append_text(&stream, seed % 3 == 0 ? BOM : "");
    for (uint64_t events = 1 + (rng_next(&rng) % 5); events > 0; events--) {
      spell_event(&stream, &expected, &rng);
    }
    buffer_append_text(&expected, ".");
    check_sse(stream.data, expected.data);
    buffer_free(&stream);
    buffer_free(&expected);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sse_follows_the_standard),
      cmocka_unit_test(sse_keeps_what_the_standard_drops),
      cmocka_unit_test(a_bare_cr_dispatches_at_once),
      cmocka_unit_test(other_framings),
      cmocka_unit_test(the_limit_does_not_depend_on_the_cuts),
      cmocka_unit_test(whole_frames_are_not_copied),
      cmocka_unit_test(every_spelling_cut_anywhere_gives_the_same_events),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
