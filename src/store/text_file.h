/* Turns a file as people save it (gzip, zstd, UTF-16, a code page, a pipe) into seekable UTF-8. */
#ifndef BENCHLUA_STORE_TEXT_FILE_H
#define BENCHLUA_STORE_TEXT_FILE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int fd;               /* the file itself, or an unnamed temporary copy; -1 after a failure */
  bool guessed_1252;    /* it was not UTF-8, and looked like Windows-1252 */
  int64_t problem_line; /* from 1, or 0 when the problem is with the whole file */
  char problem[320];
} TextFile;

/* Takes over `fd`. `encoding` is a name that iconv knows, or NULL to detect it. */
bool text_file_open(TextFile *file, int fd, const char *encoding);

/* The line, from 1, that holds a byte. It reads the file up to there, so it is for messages. */
int64_t text_file_line(const TextFile *file, int64_t offset);

void text_file_close(TextFile *file);

#endif
