/* An index of the rows of a JSON, CSV or text file. It checks the syntax of the whole file once,
 * keeps eight bytes a row, and reads a row again when it is asked for. Rows count from 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "store/text_file.h"

/* ffi:begin */
typedef struct Rows Rows;

typedef enum {
  ROWS_JSON, /* the elements of one array, or values one after another (JSON Lines) */
  ROWS_CSV,
  ROWS_LINES
} RowsFormat;

typedef struct {
  RowsFormat format;
  char delimiter;     /* CSV; a line feed for a table of one column */
  size_t columns;     /* CSV: every row must have this many cells; 0 for any number */
  int64_t start;      /* the offset to begin at; with `columns`, that of the header */
  int64_t stop;       /* the offset to end at; 0 for the file's end */
  size_t sample_rows; /* stop after this many; 0 for the whole file */
} RowsLayout;

/* Never NULL: ask bl_rows_file whether it worked. `encoding` may be NULL. */
Rows *bl_rows_open(const char *path, const char *encoding);

/* Replaces the index. After a failure it holds the rows before the broken one. */
bool bl_rows_index(Rows *rows, const RowsLayout *layout);

size_t bl_rows_count(const Rows *rows);

/* A row's text, valid until the next call; NULL if the file has changed. For CSV, its cells
 * without their quotes, each followed by the byte 0xFF. */
const char *bl_rows_get(Rows *rows, size_t row, size_t *size);

int64_t bl_rows_offset(const Rows *rows, size_t row);

/* Reads the file up to there, so it is for messages. */
int64_t bl_rows_line_at(const Rows *rows, int64_t offset);

/* Its `problem` says why the last call failed, and is empty otherwise. */
const TextFile *bl_rows_file(const Rows *rows);

void bl_rows_close(Rows *rows);
/* ffi:end */

/* As bl_rows_open, for a descriptor, which it takes over. */
Rows *rows_open_descriptor(int fd, const char *encoding);
