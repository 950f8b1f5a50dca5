/* Shortened vectors are still JSON, wherever the reads were cut. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

#include "frame/vectors.h"

static Buffer shortened(const Buffer *text, size_t cut) {
  Buffer out = {0};
  vectors_append_shortened(&out, text->data, cut);
  vectors_append_shortened(&out, text->data + cut, text->size - cut);
  return out;
}

static Buffer repeated(const char *start, const char *middle, const char *end) {
  Buffer text = {0};
  buffer_append_text(&text, start);
  for (int i = 0; i < 400; i++) buffer_append_text(&text, middle);
  buffer_append_text(&text, end);
  return text;
}

static void a_list_loses_only_whole_numbers(void **unused) {
  (void)unused;
  static const char START[] = "{\"v\":[", NUMBER[] = "-0.125e-3,", END[] = "7],\"n\":1}";
  Buffer text = repeated(START, NUMBER, END);
  for (size_t cut = 0; cut <= text.size; cut++) {
    Buffer out = shortened(&text, cut);
    assert_in_range(out.size, sizeof START, 600);
    assert_memory_equal(out.data, START, strlen(START));
    const char *at = out.data + strlen(START);
    while (strncmp(at, NUMBER, strlen(NUMBER)) == 0) at += strlen(NUMBER);
    assert_string_equal(at, END);
    buffer_free(&out);
  }
  buffer_free(&text);
}

static void base64_is_cut_short_and_words_are_not(void **unused) {
  (void)unused;
  Buffer vector = repeated("[\"", "Az09+/Qk", "==\",1]"), words = repeated("\"", "no room. ", "\"");
  Buffer out = shortened(&vector, 1000), same = shortened(&words, 1000);
  assert_in_range(out.size, 100, 700);
  assert_string_equal(out.data + out.size - 6, "==\",1]");
  assert_string_equal(same.data, words.data);
  buffer_free(&vector);
  buffer_free(&words);
  buffer_free(&out);
  buffer_free(&same);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_list_loses_only_whole_numbers),
      cmocka_unit_test(base64_is_cut_short_and_words_are_not),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
