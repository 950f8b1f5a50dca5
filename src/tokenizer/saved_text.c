#include "tokenizer/saved_text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/text_file.h"
#include "tokenizer/file.h"

static const char *read_all(int fd, char **text, size_t *size) {
  off_t end = lseek(fd, 0, SEEK_END);
  if (end < 0) return strerror(errno);
  if (end > MAX_FILE_BYTES) return "it is over 1 GiB, so it is not a tokenizer";
  *text = xmalloc((size_t)end + 1);
  for (*size = 0; *size < (size_t)end;) {
    ssize_t got = pread(fd, *text + *size, (size_t)end - *size, (off_t)*size);
    if (got <= 0) return got < 0 ? strerror(errno) : "it changed while it was read";
    *size += (size_t)got;
  }
  return NULL;
}

char *bl_saved_text_read(const char *path, size_t *size, char *error, size_t error_size) {
  int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) {
    snprintf(error, error_size, "%s", strerror(errno));
    return NULL;
  }
  TextFile file = {0};
  char *text = NULL;
  /* A code page cannot hold a vocabulary, so such a file has lost tokens. */
  const char *problem = !text_file_open(&file, fd, NULL) ? file.problem
                        : file.guessed_1252              ? "it is not UTF-8; download it again"
                                                         : read_all(file.fd, &text, size);
  if (problem) {
    snprintf(error, error_size, "%s", problem);
    free(text);
  }
  text_file_close(&file);
  return problem ? NULL : text;
}

void bl_saved_text_free(char *text) {
  free(text);
}
