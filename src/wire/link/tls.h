/* TLS for our own link. OpenSSL is fed by the stamped reads, so a frame keeps the kernel's time. */
#pragma once

#include "wire/link/socket.h"
#include "wire/route.h"

extern const SocketFunctions TLS_SOCKET;

/* What all connections of a route share: whom to trust, our certificate, and the session to
 * resume. It reads files. If one is bad, every handshake fails and says why. */
void *tls_context_new(const BlRoute *route);
void tls_context_free(void *shared);
