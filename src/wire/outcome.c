#include "wire/outcome.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

BlOutcome outcome_of_errno(int number, char *message, size_t size) {
  char words[128];
  snprintf(message, size, "%s", strerror_r(number, words, sizeof words));
  bool exhausted = number == EMFILE || number == ENFILE || number == ENOBUFS || number == ENOMEM ||
                   number == EADDRNOTAVAIL;
  return exhausted ? BL_END_CLIENT : BL_END_CONNECT;
}

static BlOutcome connect_outcome(const Failure *failure, char *message, size_t size) {
  long number = failure->socket_errno;
  if (!number || number == EAFNOSUPPORT) {
    curl_easy_getinfo(failure->easy, CURLINFO_OS_ERRNO, &number);
  }
  return number ? outcome_of_errno((int)number, message, size) : BL_END_CONNECT;
}

/* Before 8.6, libcurl calls this a lack of memory, which would let a server make a run INVALID. */
static bool is_long_header(const Failure *failure) {
  enum { TOO_LARGE = 100 }; /* CURLE_TOO_LARGE */
  return failure->sent && (failure->code == CURLE_OUT_OF_MEMORY || (int)failure->code == TOO_LARGE);
}

BlOutcome outcome_of(const Failure *failure, char *message, size_t size) {
  const char *words = failure->curl_words;
  snprintf(message, size, "%s", *words ? words : curl_easy_strerror(failure->code));
  if (is_long_header(failure)) {
    snprintf(message, size, "the response's headers are over libcurl's limit of %d KiB a line",
             CURL_MAX_HTTP_HEADER / 1024);
    return BL_END_MALFORMED;
  }
  switch (failure->code) {
  case CURLE_COULDNT_CONNECT: return connect_outcome(failure, message, size);
  case CURLE_OUT_OF_MEMORY:
  case CURLE_FAILED_INIT: return BL_END_CLIENT;
  case CURLE_SSL_CONNECT_ERROR:
  case CURLE_PEER_FAILED_VERIFICATION:
  case CURLE_SSL_CERTPROBLEM:
  case CURLE_SSL_CIPHER:
  case CURLE_SSL_CACERT_BADFILE:
  case CURLE_SSL_ISSUER_ERROR:
  case CURLE_SSL_CLIENTCERT: return BL_END_TLS;
  case CURLE_UNSUPPORTED_PROTOCOL:
  case CURLE_WEIRD_SERVER_REPLY:
  case CURLE_BAD_CONTENT_ENCODING: return BL_END_MALFORMED;
  case CURLE_OPERATION_TIMEDOUT: return failure->sent ? BL_END_TIMEOUT : BL_END_CONNECT;
  case CURLE_PARTIAL_FILE: snprintf(message, size, OUTCOME_CUT_SHORT); return BL_END_TRUNCATED;
  default:
    /* TLS 1.3 refuses a client's certificate only after the request has gone. */
    if (!failure->answered && strstr(words, " alert ")) return BL_END_TLS;
    return failure->answered ? BL_END_TRUNCATED : BL_END_CONNECT;
  }
}
