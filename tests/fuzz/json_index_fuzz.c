/* Input: a JSON, JSON Lines or text file, which may be compressed or in another encoding.
 * Property: what the index calls a JSON row is JSON to jansson too. */
#include <jansson.h>

#include "rows_fuzz.h"

static void check_json(const char *row, size_t size, const RowsLayout *layout) {
  (void)layout;
  json_error_t error;
  json_t *value =
      json_loadb(row, size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
  /* The grammar allows huge numbers, lone surrogates and NUL in keys; jansson cannot hold them. */
  REQUIRE(value != NULL || json_error_code(&error) == json_error_numeric_overflow ||
          json_error_code(&error) == json_error_null_byte_in_key ||
          strstr(error.text, "invalid Unicode") != NULL);
  json_decref(value);
}

static void check_line(const char *row, size_t size, const RowsLayout *layout) {
  (void)layout;
  REQUIRE(memchr(row, '\n', size) == NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  fuzz_rows(input, size, &(RowsLayout){.format = ROWS_JSON}, check_json);
  fuzz_rows(input, size, &(RowsLayout){.format = ROWS_LINES}, check_line);
  return 0;
}
