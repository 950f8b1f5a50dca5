// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on
#include <string.h>

#include "base/rng.h"
#include "mock/http.h"
#include "mock/json_body.h"
#include "mock/prefix_cache.h"

static void a_request_is_the_same_wherever_it_is_cut(void **state) {
  (void)state;
  const char text[] = "POST /a%20b?x=1 HTTP/1.1\r\nX-Empty:\r\nX-Name: Value\r\n"
                      "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\nGET";
  size_t size = strlen(text) - strlen("GET");
  for (size_t cut = 1; cut < size; cut++) {
    HttpReader reader;
    http_reader_init(&reader);
    size_t used = 0;
    assert_int_equal(http_reader_feed(&reader, text, cut, &used), HTTP_READ_MORE);
    assert_int_equal(http_reader_feed(&reader, text + cut, strlen(text) - cut, &used),
                     HTTP_READ_READY);
    assert_int_equal(cut + used, size);
    assert_string_equal(reader.request.path.data, "/a b");
    assert_string_equal(reader.request.query, "x=1");
    assert_string_equal(http_header(&reader.request, "x-empty"), "");
    assert_string_equal(http_header(&reader.request, "x-name"), "Value");
    assert_string_equal(reader.request.body.data, "abc");
    http_reader_free(&reader);
  }
}

static void bodies_parse_as_jansson_parses_them(void **state) {
  (void)state;
  static const char *const damage[] = {
      "\"", "\\", "\\\"", "\\u0000", "\"\\u00001\",", "\n", "\x1f", "\x7f", "é", "\xff", " "};
  uint64_t rng = 1;
  int parsed = 0;
  for (int round = 0; round < 5000; round++) {
    Buffer whole = {0}, body = {0};
    buffer_printf(&whole, "{\"a\":[\"%0130d\",\"\",{\"%0*d\":\"%0141d\"}]}", 1, round % 4 ? 1 : 130,
                  2, 3);
    size_t at = rng_next(&rng) % whole.size;
    buffer_append(&body, whole.data, at);
    buffer_printf(&body, "%s%s", damage[rng_next(&rng) % (sizeof damage / sizeof *damage)],
                  whole.data + at);
    json_t *expected = json_loadb(body.data, body.size, JSON_ALLOW_NUL, NULL);
    json_t *got = json_body_parse(&body, NULL);
    assert_true(expected ? json_equal(expected, got) : !got);
    parsed += got != NULL;
    json_decref(expected);
    json_decref(got);
    buffer_free(&whole);
    buffer_free(&body);
  }
  assert_in_range(parsed, 1000, 4000);
}

static void the_cache_forgets_the_end_of_the_oldest_prompt_first(void **state) {
  (void)state;
  const uint32_t a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9, 10}, long_one[12] = {0};
  PrefixCache *cache = prefix_cache_new(4, 2);
  assert_int_equal(prefix_cache_visit(cache, 0, a, 6), 0);
  assert_int_equal(prefix_cache_visit(cache, 0, b, 4), 0);
  assert_int_equal(prefix_cache_visit(cache, 0, a, 6), 4);
  assert_int_equal(prefix_cache_visit(cache, 0, b, 4), 2);
  assert_int_equal(prefix_cache_visit(cache, 0, long_one, 12), 0);
  assert_int_equal(prefix_cache_visit(cache, 0, long_one, 12), 8);
  assert_int_equal(prefix_cache_visit(cache, 0, a, 6), 0);
  prefix_cache_free(cache);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_request_is_the_same_wherever_it_is_cut),
      cmocka_unit_test(bodies_parse_as_jansson_parses_them),
      cmocka_unit_test(the_cache_forgets_the_end_of_the_oldest_prompt_first),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
