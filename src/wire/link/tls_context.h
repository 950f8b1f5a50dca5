/* What all TLS connections of a route share: whom to trust, our certificate, the session to resume.
 */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "wire/cause.h"
#include "wire/route.h"

typedef struct {
  SSL_CTX *shared;      /* NULL if it could not be set up */
  SSL_SESSION *session; /* the newest that the server has offered */
  BIO *reader;          /* one for all connections, so that it stays in the cache */
  char *host;
  bool host_is_address;
  Cause cause;    /* why it could not be set up */
  Buffer message; /* that, or the words for the latest failed handshake */
} TlsContext;

/* It reads files. If one is bad, every handshake fails and says why. */
TlsContext *tls_context_new(const BlRoute *route);
void tls_context_free(TlsContext *context);
