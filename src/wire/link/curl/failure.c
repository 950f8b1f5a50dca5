#include "wire/link/curl/failure.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "wire/link/tls_failure.h"

enum { TOO_LARGE = 100 }; /* CURLE_TOO_LARGE, from 8.6 on */

static long number_of(CURL *easy, CURLINFO what) {
  long number = 0;
  libcurl.curl_easy_getinfo(easy, what, &number);
  return number;
}

/* libcurl hands OpenSSL's error number on only inside its message, as "error:0A00010B:". */
static unsigned long openssl_error(const char *error) {
  const char *field = strstr(error, "error:");
  unsigned long number = 0;
  int size = 0;
  return field && sscanf(field, "error:%8lx:%n", &number, &size) && size ? number : 0; // NOLINT
}

Cause failure_cause(CURL *easy, CURLcode result, const char *error) {
  bool sent = number_of(easy, CURLINFO_REQUEST_SIZE) > 0;
  if (number_of(easy, CURLINFO_HTTP_CONNECTCODE) >= 300) return CAUSE_PROXY;
  switch ((int)result) {
  case CURLE_COULDNT_RESOLVE_HOST: return CAUSE_DNS;
  case CURLE_COULDNT_RESOLVE_PROXY:
  case CURLE_PROXY: return CAUSE_PROXY;
  case CURLE_COULDNT_CONNECT: return cause_of_errno((int)number_of(easy, CURLINFO_OS_ERRNO));
  /* Before 8.6, a long header is a lack of memory, which would let a server make a run INVALID. */
  case CURLE_OUT_OF_MEMORY: return sent ? CAUSE_HEADERS_TOO_LARGE : CAUSE_EXHAUSTED;
  case TOO_LARGE: return CAUSE_HEADERS_TOO_LARGE;
  case CURLE_FAILED_INIT: return CAUSE_INTERNAL;
  case CURLE_PEER_FAILED_VERIFICATION:
  case CURLE_SSL_CACERT_BADFILE:
  case CURLE_SSL_ISSUER_ERROR: return CAUSE_CERTIFICATE;
  case CURLE_SSL_CERTPROBLEM:
  case CURLE_SSL_CLIENTCERT: return CAUSE_CLIENT_CERTIFICATE;
  case CURLE_SSL_CIPHER:
  case CURLE_SSL_CONNECT_ERROR: return tls_failure_cause(openssl_error(error));
  case CURLE_UNSUPPORTED_PROTOCOL:
  case CURLE_WEIRD_SERVER_REPLY:
  case CURLE_BAD_CONTENT_ENCODING: return CAUSE_NOT_HTTP;
  case CURLE_OPERATION_TIMEDOUT: return sent ? CAUSE_TIMEOUT : CAUSE_UNREACHABLE;
  case CURLE_GOT_NOTHING: return CAUSE_DROPPED;
  case CURLE_PARTIAL_FILE: return CAUSE_CUT_SHORT;
  default:
    if (number_of(easy, CURLINFO_RESPONSE_CODE)) return CAUSE_CUT_SHORT;
    /* TLS 1.3 refuses a client's certificate only after the request has gone. */
    Cause cause = tls_failure_cause(openssl_error(error));
    return cause == CAUSE_CLIENT_CERTIFICATE ? cause : CAUSE_CLOSED;
  }
}
