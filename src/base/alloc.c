#include "base/alloc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_INVALID = 4 };

static void *checked(void *memory) {
  if (!memory) {
    fputs("benchlua: out of memory. Lower the load, or share it with --shard; "
          "`benchlua report DIR` reads what was written.\n",
          stderr);
    _exit(EXIT_INVALID);
  }
  return memory;
}

void *xmalloc(size_t size) {
  return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size) {
  return checked(calloc(count ? count : 1, size));
}

void *xrealloc(void *memory, size_t size) {
  return checked(realloc(memory, size ? size : 1));
}

char *xstrdup(const char *text) {
  return checked(strdup(text));
}

char *xstrndup(const char *text, size_t size) {
  return checked(strndup(text, size));
}
