#include <string.h>

#include "store/scan.h"

static bool is_line_end(char c) {
  return c == '\n' || c == '\r';
}

static bool is_padding(char c, char delimiter) {
  return (c == ' ' || c == '\t') && c != delimiter;
}

static bool at_cell_end(const Scan *scan, char delimiter) {
  return scan->at == scan->end || *scan->at == delimiter || is_line_end(*scan->at);
}

static void skip_padding(Scan *scan, char delimiter) {
  while (scan->at < scan->end && is_padding(*scan->at, delimiter)) scan->at++;
}

/* Line ends become LF, so that a prompt is the same whichever system saved the table. */
static void append_unquoted(Buffer *cells, const char *at, const char *end) {
  while (at < end) {
    const char *run = at;
    while (at < end && *at != '"' && *at != '\r') at++;
    buffer_append(cells, run, (size_t)(at - run));
    if (at == end) return;
    bool quote = *at == '"';
    buffer_append_text(cells, quote ? "\"" : "\n");
    at += (quote || (at + 1 < end && at[1] == '\n')) ? 2 : 1;
  }
}

static bool scan_quoted(Scan *scan, char delimiter, bool *empty, Buffer *cells) {
  const char *start = ++scan->at;
  for (;;) {
    const char *quote = memchr(scan->at, '"', (size_t)(scan->end - scan->at));
    if (!quote) {
      scan->at = scan->end;
      scan->problem = "a quoted cell is never closed";
      return false;
    }
    scan->at = quote + 1;
    if (scan->at == scan->end || *scan->at != '"') break;
    scan->at++;
  }
  *empty = scan->at - 1 == start;
  if (cells) append_unquoted(cells, start, scan->at - 1);
  skip_padding(scan, delimiter);
  if (at_cell_end(scan, delimiter)) return true;
  scan->problem = "text follows a closing quote; quote the whole cell, and double each quote in it";
  return false;
}

static void scan_bare(Scan *scan, char delimiter, bool *empty, Buffer *cells) {
  const char *start = scan->at;
  while (!at_cell_end(scan, delimiter)) scan->at++;
  const char *stop = scan->at;
  while (stop > start && is_padding(stop[-1], delimiter)) stop--;
  *empty = stop == start;
  if (cells) buffer_append(cells, start, (size_t)(stop - start));
}

bool scan_csv_record(Scan *scan, char delimiter, CsvShape *shape, Buffer *cells) {
  *shape = (CsvShape){0};
  for (;; scan->at++) {
    bool empty = true;
    skip_padding(scan, delimiter);
    if (scan->at < scan->end && *scan->at == '"') {
      if (!scan_quoted(scan, delimiter, &empty, cells)) return false;
    } else {
      scan_bare(scan, delimiter, &empty, cells);
    }
    if (cells) buffer_append_text(cells, SCAN_CELL_END);
    shape->cells++;
    if (!empty) shape->used_cells = shape->cells;
    if (scan->at == scan->end || is_line_end(*scan->at)) return true;
  }
}

void scan_line(Scan *scan) {
  while (scan->at < scan->end && !is_line_end(*scan->at)) scan->at++;
}
