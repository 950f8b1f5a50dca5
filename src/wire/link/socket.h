/* A stream of bytes whose reads are stamped: TCP, or TLS over it, behind one table of functions. */
#pragma once

#include <sys/uio.h>

#include "wire/cause.h"
#include "wire/stamps.h"

enum { SOCKET_READ_BYTES = 65536 };

typedef enum {
  SOCKET_OK,
  SOCKET_WANTS_READ,
  SOCKET_WANTS_WRITE,
  SOCKET_ENDED, /* by the peer, in good order */
  SOCKET_FAILED /* see `cause` and `message` */
} SocketStatus;

typedef struct {
  int descriptor;
  Stamps *stamps;
  SocketStamps own_stamps;
  void *context, *session; /* a layer's own state: for all sockets of a route, and for this one */
  Cause cause;
  const char *message;
} Socket;

typedef struct {
  /* Takes the next step on a connected socket. NULL if there is no handshake. */
  SocketStatus (*handshake)(Socket *socket);
  /* One stamped read, into SOCKET_READ_BYTES of room. Bytes may come with any status. */
  SocketStatus (*read)(Socket *socket, char *bytes, size_t *size);
  /* Adds to `written` what it took, with any status. The rest must be offered again unchanged. */
  SocketStatus (*write)(Socket *socket, struct iovec parts[2], size_t *written);
  /* Frees the session and leaves the descriptor open. NULL if there is none. */
  void (*close)(Socket *socket);
} SocketFunctions;

/* TLS takes a TlsContext as its `context`. */
extern const SocketFunctions TCP_SOCKET, TLS_SOCKET;

/* As socket(), with the kernel's stamps switched on. */
int socket_open(int family, int type, int protocol);
/* Notes an errno as the socket's failure. */
SocketStatus socket_fail(Socket *socket, int number);
