/* The part of the file index targets that is the same for every format. */
#pragma once

#include "fuzz.h"
#include "store/rows.h"

typedef void RowCheck(const char *row, size_t size, const RowsLayout *layout);

/* Properties: a failure has a reason, rows are in file order, and each can be read again. */
static inline void fuzz_rows(const uint8_t *bytes, size_t size, const RowsLayout *layout,
                             RowCheck *check) {
  Rows *rows = rows_open_descriptor(fuzz_file(bytes, size), NULL);
  if (bl_rows_file(rows)->problem[0] == '\0') {
    if (!bl_rows_index(rows, layout)) REQUIRE(bl_rows_file(rows)->problem[0] != '\0');
    size_t count = bl_rows_count(rows);
    for (size_t row = 0; row < count; row++) {
      size_t row_size = 0;
      const char *text = bl_rows_get(rows, row, &row_size);
      REQUIRE(text != NULL);
      check(text, row_size, layout);
      if (row > 0) REQUIRE(bl_rows_offset(rows, row) > bl_rows_offset(rows, row - 1));
    }
    if (count > 0) REQUIRE(bl_rows_line_at(rows, bl_rows_offset(rows, count - 1)) >= 1);
  }
  bl_rows_close(rows);
}
