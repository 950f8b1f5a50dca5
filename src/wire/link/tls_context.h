/* The inside of a route's TLS context, for tls.c. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "wire/cause.h"

typedef struct {
  SSL_CTX *openssl;     /* NULL if it could not be set up */
  SSL_SESSION *session; /* the newest that the server has offered */
  char *host;
  bool host_is_address;
  Cause cause;    /* why it could not be set up */
  Buffer message; /* that, or the words for the latest failed handshake */
} TlsContext;
