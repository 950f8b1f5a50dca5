/* Finds where one row ends, in bytes that are in memory. Nothing here allocates or reads files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

enum { SCAN_MAX_DEPTH = 100 };

/* A scan moves `at`. One that stops at `end` may only have run out of bytes: unless the file ends
 * there too, the caller reads more and starts the row again. */
typedef struct {
  const char *at, *end;
  const char *problem; /* set on failure */
} Scan;

/* Passes one value of strict JSON. On failure `at` is the offending byte. */
bool scan_json_value(Scan *scan);

typedef struct {
  size_t cells;
  size_t used_cells; /* up to the last one that is not empty */
} CsvShape;

/* Passes one CSV record, up to its line end. `delimiter` is '\n' for a table of one column. With
 * `cells`, appends each cell unquoted, followed by the byte SCAN_CELL_END. */
bool scan_csv_record(Scan *scan, char delimiter, CsvShape *shape, Buffer *cells);

/* Never part of UTF-8. */
#define SCAN_CELL_END "\xff"

/* Passes one line, up to its line end. */
void scan_line(Scan *scan);
