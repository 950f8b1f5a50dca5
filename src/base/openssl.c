#include "base/openssl.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static OpenSsl functions;

static void load(void) {
  static const char *const NAMES[] = {OPENSSL_FUNCTIONS(LIBRARY_NAME) NULL};
  const char *why = library_load("libssl.so.3", NAMES, &functions);
  if (!why) return;
  fprintf(stderr, "benchlua: cannot load OpenSSL 3: %s. On Debian, install libssl3\n", why);
  _exit(2);
}

const OpenSsl *openssl(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return &functions;
}
