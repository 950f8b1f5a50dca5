/* Turns a file as people save it (gzip, zstd, UTF-16, a code page, a pipe) into seekable UTF-8. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ffi:begin */
typedef struct {
  int fd;                /* the file itself, or an unnamed temporary copy; -1 after a failure */
  bool copies_in_memory; /* not in TMPDIR; the only field to set before opening */
  bool guessed_1252;     /* it was not UTF-8, and looked like Windows-1252 */
  int64_t problem_line;  /* from 1, or 0 when the problem is with the whole file */
  char problem[320]; /* with an open `fd`: the encoding is unknown, and the bytes are as saved */
} TextFile;

/* The whole text, without a byte-order mark, for the caller to free. NULL if it is unreadable. */
char *bl_text_file_read(TextFile *file, const char *path, size_t *size);
/* ffi:end */

/* Takes over `fd`, which is what open() returned. `encoding` is a name that iconv knows, or NULL to
 * detect it. Returns whether the file is UTF-8 now. */
bool text_file_open(TextFile *file, int fd, const char *encoding);

/* The line, from 1, that holds a byte. It reads the file up to there, so it is for messages. */
int64_t text_file_line(const TextFile *file, int64_t offset);

void text_file_close(TextFile *file);
