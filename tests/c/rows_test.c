#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/rng.h"
#include "store/rows.h"
#include "store/scan.h"

static const char SAMPLE[] =
    "{\"a\": [1, -2.5e3, true, null, {}], \"text\": \"x\\n\\\"y\\\" and "
    "a longer run of text\", \"b\": {\"c\": [[], false]}, \"ids\": "
    "[0,10,200, 3000,4,50,600,7000, 80,9,100,11,1200,13,140,15,16,170,1800,19,20,21,0,23]}";

static Rows *open_bytes(const char *data, size_t size) {
  int fd = memfd_create("rows", 0);
  assert_int_equal(write(fd, data, size), size);
  return rows_open_descriptor(fd, NULL);
}

static void mutate(char *text, size_t size, uint64_t *seed, const char *alphabet) {
  for (uint64_t edits = 1 + rng_next(seed) % 3; edits > 0; edits--) {
    text[rng_next(seed) % size] = alphabet[rng_next(seed) % strlen(alphabet)];
  }
}

static void json_is_judged_as_jansson_does(void **state) {
  (void)state;
  uint64_t seed = 1;
  int accepted = 0;
  for (int round = 0; round < 20000; round++) {
    char text[sizeof SAMPLE];
    size_t size = sizeof SAMPLE - 1;
    memcpy(text, SAMPLE, sizeof text);
    mutate(text, size, &seed, "{}[]\",:\\ \n0-.etx");
    json_error_t error;
    json_t *value = json_loadb(text, size, JSON_DECODE_ANY, &error);
    if (!value && json_error_code(&error) == json_error_numeric_overflow) continue;
    Scan scan = {.at = text, .end = text + size};
    bool whole = scan_json_value(&scan) && scan.at + strspn(scan.at, " \n") == scan.end;
    assert_int_equal(whole, value != NULL);
    accepted += whole;
    json_decref(value);
  }
  assert_in_range(accepted, 500, 19000);
}

static void a_row_cut_anywhere_asks_for_more(void **state) {
  (void)state;
  for (size_t size = 0; size < sizeof SAMPLE - 1; size++) {
    Scan scan = {.at = SAMPLE, .end = SAMPLE + size};
    assert_false(scan_json_value(&scan));
    assert_ptr_equal(scan.at, scan.end);
  }
}

/* Rows of many sizes, so that reads end inside strings, escapes, quotes and characters. */
static void rows_survive_the_edges_of_reads(void **state) {
  (void)state;
  enum { ROWS = 3000, PIECE_BYTES = 5 };
  const char *pieces[] = {[ROWS_JSON] = "\xe2\x82\xac\\\"", [ROWS_CSV] = "\xe2\x82\xac\"\"\r\n"};
  for (RowsFormat format = ROWS_JSON; format <= ROWS_CSV; format++) {
    Buffer file = {0};
    for (size_t row = 0; row < ROWS; row++) {
      buffer_append_text(&file, "\"x");
      for (size_t i = 0; i < (row == 7 ? 200000 : row % 211); i++) {
        buffer_append_text(&file, pieces[format]);
      }
      buffer_append_text(&file, "\"\r\n");
    }
    Rows *rows = open_bytes(file.data, file.size);
    assert_true(bl_rows_index(rows, &(RowsLayout){.format = format, .delimiter = ','}));
    assert_int_equal(bl_rows_count(rows), ROWS);
    for (size_t row = ROWS, size; row-- > 0;) {
      assert_non_null(bl_rows_get(rows, row, &size));
      size_t frame_bytes = format == ROWS_JSON ? 3 : 2;
      assert_int_equal(size, frame_bytes + (row == 7 ? 200000 : row % 211) * PIECE_BYTES);
    }
    bl_rows_close(rows);
    buffer_free(&file);
  }
}

static void damaged_files_give_rows_or_a_reason(void **state) {
  (void)state;
  static const char table[] = "[{\"a\":1},\n\"b\",\"c\"\"d\"\r\n1,\xc3\xa9,3\n\n{\"e\":[2]}]\n";
  uint64_t seed = 2;
  for (int round = 0; round < 1500; round++) {
    char text[sizeof table];
    memcpy(text, table, sizeof text);
    mutate(text, sizeof text - 1, &seed, "\"[]{},\r\n\x1f\x8b\xff\xfe\xef");
    Rows *rows = open_bytes(text, rng_next(&seed) % sizeof text);
    RowsLayout layout = {.format = round % 3, .delimiter = ',', .columns = round % 4};
    bool indexed = bl_rows_index(rows, &layout);
    assert_int_equal(indexed, bl_rows_file(rows)->problem[0] == '\0');
    for (size_t row = 0, size; row < bl_rows_count(rows); row++) {
      assert_non_null(bl_rows_get(rows, row, &size));
    }
    bl_rows_close(rows);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(json_is_judged_as_jansson_does),
      cmocka_unit_test(a_row_cut_anywhere_asks_for_more),
      cmocka_unit_test(rows_survive_the_edges_of_reads),
      cmocka_unit_test(damaged_files_give_rows_or_a_reason),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
