#include "store/rows.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "store/scan.h"
#include "store/text_file.h"

/* An entry of the index is a row's offset above its size. */
enum { SIZE_BITS = 26, MAX_ROW_BYTES = (1 << SIZE_BITS) - 1, MAX_ROWS = 100 * 1000 * 1000 };
static const int64_t MAX_FILE_BYTES = INT64_C(1) << (64 - SIZE_BITS);

enum { INDEX_READ_BYTES = 256 * 1024, ROW_READ_BYTES = 16 * 1024 };

struct Rows {
  TextFile file;
  RowsLayout layout;
  uint64_t *entries;
  size_t count, capacity;
  Buffer window; /* the part of the file that is in memory */
  int64_t window_offset;
  bool window_ends_file;
  int64_t cursor; /* how far indexing has come */
  CsvShape shape; /* of the last CSV record */
  Buffer cells;
};

static bool fail_at(Rows *rows, int64_t offset, const char *problem) {
  snprintf(rows->file.problem, sizeof rows->file.problem, "%s", problem);
  rows->file.problem_line = text_file_line(&rows->file, offset);
  return false;
}

static bool failed(const Rows *rows) {
  return rows->file.problem[0] != '\0';
}

static void window_load(Rows *rows, int64_t offset, size_t size) {
  Buffer *window = &rows->window;
  window->size = 0;
  buffer_reserve(window, size);
  while (window->size < size) {
    ssize_t got = pread(rows->file.fd, window->data + window->size, size - window->size,
                        offset + (int64_t)window->size);
    if (got < 0) fail_at(rows, 0, strerror(errno));
    if (got <= 0) break;
    window->size += (size_t)got;
  }
  int64_t stop = rows->layout.stop;
  if (stop > 0 && offset + (int64_t)window->size > stop) {
    window->size = stop > offset ? (size_t)(stop - offset) : 0;
  }
  rows->window_offset = offset;
  rows->window_ends_file = window->size < size;
}

/* The bytes from `offset` on: at least `size` of them, unless the file ends first. */
static Scan window_at(Rows *rows, int64_t offset, size_t size, size_t read_bytes) {
  int64_t skipped = offset - rows->window_offset;
  int64_t held = (int64_t)rows->window.size - skipped;
  if (skipped < 0 || held < 0 || ((size_t)held < size && !rows->window_ends_file)) {
    window_load(rows, offset, size > read_bytes ? size : read_bytes);
    skipped = 0;
  }
  return (Scan){.at = rows->window.data + skipped, .end = rows->window.data + rows->window.size};
}

/* Moves the cursor over the bytes in `set` and over byte-order marks, which joined files have in
 * the middle too. Returns the next byte, or -1 at the end. */
static int skip_over(Rows *rows, const char *set) {
  for (;;) {
    Scan scan = window_at(rows, rows->cursor, 3, INDEX_READ_BYTES);
    if (scan.at == scan.end) return -1;
    if (scan.end - scan.at >= 3 && memcmp(scan.at, "\xef\xbb\xbf", 3) == 0) {
      rows->cursor += 3;
    } else if (*scan.at && strchr(set, *scan.at)) {
      rows->cursor++;
    } else {
      return (unsigned char)*scan.at;
    }
  }
}

static int skip_space(Rows *rows) {
  return skip_over(rows, " \t\r\n");
}

static bool scan_by_format(Rows *rows, Scan *scan) {
  if (rows->layout.format == ROWS_JSON) return scan_json_value(scan);
  const char *start = scan->at;
  if (rows->layout.format == ROWS_LINES) {
    scan_line(scan);
  } else if (!scan_csv_record(scan, rows->layout.delimiter, &rows->shape, NULL)) {
    return false;
  }
  const char *nul = memchr(start, 0, (size_t)(scan->at - start));
  if (!nul) return true;
  *scan = (Scan){nul, scan->end, "holds a NUL byte, so it is not text; remove it"};
  return false;
}

/* Blames the line where the row starts, since a missing bracket or quote only shows further on. */
static bool fail_in_row(Rows *rows, const Scan *scan, int64_t found_offset) {
  bool cut = rows->layout.format == ROWS_JSON && scan->at == scan->end;
  fail_at(rows, rows->cursor,
          cut ? "the file ends inside this row: it is cut short" : scan->problem);
  int64_t found_line = text_file_line(&rows->file, found_offset);
  if (!cut && found_line != rows->file.problem_line) {
    snprintf(rows->file.problem, sizeof rows->file.problem,
             "the row that starts here breaks at line %lld: %s", (long long)found_line,
             scan->problem);
  }
  return false;
}

/* Checks the row at the cursor and moves past it. `row` is its bytes, until the window moves. */
static bool pass_row(Rows *rows, Scan *row) {
  for (size_t wanted = 1;;) {
    Scan scan = window_at(rows, rows->cursor, wanted, INDEX_READ_BYTES);
    const char *start = scan.at;
    bool good = scan_by_format(rows, &scan);
    size_t size = (size_t)(scan.at - start);
    if (size > MAX_ROW_BYTES) {
      return fail_at(rows, rows->cursor, "the row is over the limit of 64 MiB, or is never closed");
    }
    if (scan.at == scan.end && !rows->window_ends_file) {
      wanted = size < MAX_ROW_BYTES / 2 ? size * 2 + 1 : MAX_ROW_BYTES + 1;
      continue;
    }
    *row = (Scan){.at = start, .end = scan.at};
    if (!good) return fail_in_row(rows, &scan, rows->cursor + (int64_t)size);
    rows->cursor += (int64_t)size;
    return true;
  }
}

static bool add_row(Rows *rows, const Scan *row) {
  int64_t offset = rows->window_offset + (row->at - rows->window.data);
  if (rows->count == MAX_ROWS || offset >= MAX_FILE_BYTES) {
    return fail_at(rows, offset, "the file is over the limit of 100 million rows or 256 GiB");
  }
  if (rows->count == rows->capacity) {
    rows->capacity = rows->capacity ? rows->capacity * 2 : 1024;
    rows->entries = xrealloc(rows->entries, rows->capacity * sizeof *rows->entries);
  }
  rows->entries[rows->count++] = (uint64_t)offset << SIZE_BITS | (uint64_t)(row->end - row->at);
  return true;
}

static bool sample_is_full(const Rows *rows) {
  return rows->layout.sample_rows > 0 && rows->count >= rows->layout.sample_rows;
}

static bool index_json_row(Rows *rows) {
  Scan row;
  return pass_row(rows, &row) && add_row(rows, &row);
}

static void index_json_array(Rows *rows) {
  rows->cursor++;
  for (int next; !sample_is_full(rows) && (next = skip_space(rows)) != ']';) {
    if (next >= 0 && !index_json_row(rows)) return;
    next = skip_space(rows);
    if (next == ',') {
      rows->cursor++;
    } else if (next != ']') {
      fail_at(rows, rows->cursor,
              next < 0 ? "the file ends before the array's ]: it is cut short"
                       : "expected a comma between two rows");
      return;
    }
  }
  rows->cursor++;
}

static void index_json(Rows *rows) {
  if (skip_space(rows) == '[') {
    index_json_array(rows);
    if (failed(rows) || sample_is_full(rows) || skip_space(rows) < 0) return;
    /* More follows, so that array was only the first row. */
    rows->count = 0;
    rows->cursor = rows->layout.start;
  }
  while (!sample_is_full(rows) && skip_over(rows, " \t\r\n,") >= 0) {
    if (!index_json_row(rows)) return;
  }
}

static void index_lines(Rows *rows) {
  Scan row;
  while (!sample_is_full(rows) && skip_over(rows, "\r\n") >= 0 && pass_row(rows, &row)) {
    while (row.end > row.at && (row.end[-1] == ' ' || row.end[-1] == '\t')) row.end--;
    if (row.end > row.at && !add_row(rows, &row)) return;
  }
}

static bool check_width(Rows *rows, int64_t offset) {
  size_t columns = rows->layout.columns;
  const CsvShape *shape = &rows->shape;
  if (columns == 0 || (shape->cells >= columns && shape->used_cells <= columns)) return true;
  char problem[160];
  snprintf(problem, sizeof problem,
           "the header has %zu columns, but this row has %zu; a cell that holds the separator or "
           "a line break needs quotes",
           columns, shape->cells);
  return fail_at(rows, offset, problem);
}

static void index_csv(Rows *rows) {
  Buffer header = {0};
  Scan row;
  while (!sample_is_full(rows) && skip_over(rows, "\r\n") >= 0 && pass_row(rows, &row)) {
    size_t size = (size_t)(row.end - row.at);
    if (rows->shape.used_cells == 0) continue;
    if (rows->layout.columns > 0 && header.size == 0) buffer_append(&header, row.at, size);
    /* The header is no row, also where joined files repeat it. */
    if (header.data && size == header.size && memcmp(row.at, header.data, size) == 0) continue;
    if (!check_width(rows, rows->cursor - (int64_t)size) || !add_row(rows, &row)) break;
  }
  buffer_free(&header);
}

bool bl_rows_index(Rows *rows, const RowsLayout *layout) {
  if (rows->file.fd < 0) return false;
  rows->file.problem[0] = '\0';
  if (layout->stop != rows->layout.stop) { /* so that the window is read anew */
    rows->window.size = 0;
    rows->window_ends_file = false;
  }
  rows->layout = *layout;
  rows->count = 0;
  rows->cursor = layout->start;
  if (layout->format == ROWS_JSON) index_json(rows);
  if (layout->format == ROWS_CSV) index_csv(rows);
  if (layout->format == ROWS_LINES) index_lines(rows);
  return !failed(rows);
}

const char *bl_rows_get(Rows *rows, size_t row, size_t *size) {
  *size = rows->entries[row] & MAX_ROW_BYTES;
  Scan scan = window_at(rows, bl_rows_offset(rows, row), *size, ROW_READ_BYTES);
  if ((size_t)(scan.end - scan.at) < *size) return NULL;
  if (rows->layout.format != ROWS_CSV) return scan.at;
  scan.end = scan.at + *size;
  rows->cells.size = 0;
  if (!scan_csv_record(&scan, rows->layout.delimiter, &rows->shape, &rows->cells)) return NULL;
  *size = rows->cells.size;
  return rows->cells.data;
}

Rows *rows_open_descriptor(int fd, const char *encoding) {
  Rows *rows = xcalloc(1, sizeof *rows);
  if (!text_file_open(&rows->file, fd, encoding) && rows->file.fd >= 0) {
    size_t used = strlen(rows->file.problem);
    snprintf(rows->file.problem + used, sizeof rows->file.problem - used,
             ", or name its encoding, as in encoding = \"GB18030\"");
    text_file_close(&rows->file);
  }
  return rows;
}

Rows *bl_rows_open(const char *path, const char *encoding) {
  return rows_open_descriptor(open(path, O_RDONLY | O_CLOEXEC), encoding);
}

size_t bl_rows_count(const Rows *rows) {
  return rows->count;
}

int64_t bl_rows_offset(const Rows *rows, size_t row) {
  return (int64_t)(rows->entries[row] >> SIZE_BITS);
}

int64_t bl_rows_line_at(const Rows *rows, int64_t offset) {
  return text_file_line(&rows->file, offset);
}

const TextFile *bl_rows_file(const Rows *rows) {
  return &rows->file;
}

void bl_rows_close(Rows *rows) {
  text_file_close(&rows->file);
  buffer_free(&rows->window);
  buffer_free(&rows->cells);
  free(rows->entries);
  free(rows);
}
