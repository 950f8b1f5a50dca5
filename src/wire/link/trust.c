#include "wire/link/trust.h"

#include <stdlib.h>
#include <unistd.h>

const char *trust_bundle(const BlRoute *route) {
  const char *named[] = {route->cacert, getenv("CURL_CA_BUNDLE"), getenv("SSL_CERT_FILE")};
  static const char *const OF_SYSTEMS[] = {"/etc/ssl/certs/ca-certificates.crt", /* Debian */
                                           "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat */
                                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                                           "/etc/ssl/ca-bundle.pem", /* SUSE */
                                           "/var/lib/ca-certificates/ca-bundle.pem",
                                           "/etc/ssl/cert.pem"};
  for (size_t i = 0; i < sizeof named / sizeof *named; i++) {
    if (named[i] && *named[i]) return named[i];
  }
  for (size_t i = 0; i < sizeof OF_SYSTEMS / sizeof *OF_SYSTEMS; i++) {
    if (access(OF_SYSTEMS[i], R_OK) == 0) return OF_SYSTEMS[i];
  }
  return NULL;
}
