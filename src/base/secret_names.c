#include "base/secret_names.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NAME_BYTES = 512 };

/* A dash stands for the edge of a word, so `max_tokens` is no secret and `accessToken` is one. */
static const char *const SECRET_WORDS[] = {"key-",       "token-", "-auth",      "oauth",
                                           "secret",     "passw",  "passphrase", "-x-pass-",
                                           "credential", "cookie", "signature",  "-sig-"};

bool is_secret_name(const char *name) {
  char words[2 * MAX_NAME_BYTES + 3] = "-", *end = words + 1;
  const unsigned char *letters = (const unsigned char *)name;
  for (size_t i = 0; letters[i] && i < MAX_NAME_BYTES; i++) {
    if (i > 0 && islower(letters[i - 1]) && isupper(letters[i])) *end++ = '-';
    *end++ = isalnum(letters[i]) ? (char)tolower(letters[i]) : '-';
  }
  *end = '-';
  for (size_t i = 0; i < sizeof SECRET_WORDS / sizeof *SECRET_WORDS; i++) {
    if (strstr(words, SECRET_WORDS[i])) return true;
  }
  return false;
}
