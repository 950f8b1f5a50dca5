/* What one of OpenSSL's error numbers means to a user, on either link. */
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "wire/cause.h"

static inline Cause tls_failure_cause(unsigned long error) {
  switch (ERR_GET_REASON(error)) {
  case SSL_R_CERTIFICATE_VERIFY_FAILED: return CAUSE_CERTIFICATE;
  case SSL_R_WRONG_VERSION_NUMBER:
  case SSL_R_PACKET_LENGTH_TOO_LONG: return CAUSE_NOT_TLS;
  case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
  case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
  case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
  case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
  case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
  case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN: return CAUSE_CLIENT_CERTIFICATE;
  default: return CAUSE_HANDSHAKE;
  }
}
