/* Input: a byte that chooses the delimiter and the number of columns, then a CSV file.
 * Property: a row is whole cells, and no fewer than the table's columns. */
#include "rows_fuzz.h"

static void check_cells(const char *row, size_t size, const RowsLayout *layout) {
  size_t cells = 0;
  for (size_t i = 0; i < size; i++) cells += row[i] == '\xff';
  REQUIRE(size > 0 && row[size - 1] == '\xff' && cells >= layout->columns);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  if (size == 0) return 0;
  RowsLayout layout = {
      .format = ROWS_CSV, .delimiter = ",;\t\n"[input[0] % 4], .columns = input[0] / 4 % 4};
  fuzz_rows(input + 1, size - 1, &layout, check_cells);
  return 0;
}
