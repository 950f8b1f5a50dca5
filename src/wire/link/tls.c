/* TLS for our own link. OpenSSL is fed by the stamped reads, so a frame keeps the kernel's time. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/openssl.h"
#include "wire/link/socket.h"
#include "wire/link/tls_context.h"
#include "wire/link/tls_failure.h"

enum { RECORD_BYTES = SSL3_RT_MAX_PLAIN_LENGTH };

/* A stamp belongs to one read, so OpenSSL gets one for each call to this file: of this socket. */
static _Thread_local Socket *readable;
static _Thread_local int socket_errno;

static int receive(BIO *bio, char *bytes, int room) {
  ssize_t size = -1;
  socket_errno = EAGAIN;
  if (readable) {
    size = stamps_read(readable->stamps, &readable->own_stamps, readable->descriptor, bytes, room);
    socket_errno = size < 0 ? errno : 0;
  }
  readable = NULL;
  BIO_clear_retry_flags(bio);
  if (socket_errno == EAGAIN) BIO_set_retry_read(bio);
  return (int)size;
}

static int transmit(BIO *bio, const char *bytes, int size) {
  ssize_t sent =
      send(((Socket *)openssl()->BIO_get_data(bio))->descriptor, bytes, size, MSG_NOSIGNAL);
  socket_errno = sent < 0 ? errno : 0;
  BIO_clear_retry_flags(bio);
  if (socket_errno == EAGAIN) BIO_set_retry_write(bio);
  return (int)sent;
}

static long control(BIO *bio, int command, long number, void *pointer) {
  (void)bio, (void)number, (void)pointer;
  return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && !socket_errno);
}

static SSL *new_session(Socket *socket) {
  static _Thread_local BIO_METHOD *method;
  if (!method && (method = openssl()->BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stamped socket"))) {
    openssl()->BIO_meth_set_read(method, receive);
    openssl()->BIO_meth_set_write(method, transmit);
    openssl()->BIO_meth_set_ctrl(method, control);
  }
  TlsContext *context = socket->context;
  if (method && !context->reader) context->reader = openssl()->BIO_new(method);
  SSL *ssl = context->reader ? openssl()->SSL_new(context->shared) : NULL;
  BIO *writer = ssl ? openssl()->BIO_new(method) : NULL;
  if (!writer) {
    openssl()->SSL_free(ssl);
    return NULL;
  }
  openssl()->BIO_set_data(writer, socket);
  openssl()->BIO_up_ref(context->reader);
  openssl()->SSL_set_bio(ssl, context->reader, writer);
  if (!context->host_is_address) SSL_set_tlsext_host_name(ssl, context->host);
  /* A copy, since OpenSSL would use each session only once. */
  SSL_SESSION *earlier = context->session ? openssl()->SSL_SESSION_dup(context->session) : NULL;
  openssl()->SSL_set_session(ssl, earlier);
  openssl()->SSL_SESSION_free(earlier);
  return ssl;
}

/* libcurl shares this thread's queue of errors, and a stale one would pass for ours. */
static void begin_call(Socket *to_read) {
  if (openssl()->ERR_peek_error()) openssl()->ERR_clear_error();
  readable = to_read;
}

static SocketStatus status_of(Socket *socket, int result) {
  switch (openssl()->SSL_get_error(socket->session, result)) {
  case SSL_ERROR_NONE: return SOCKET_OK;
  case SSL_ERROR_WANT_READ: return SOCKET_WANTS_READ;
  case SSL_ERROR_WANT_WRITE: return SOCKET_WANTS_WRITE;
  case SSL_ERROR_ZERO_RETURN: return SOCKET_ENDED;
  case SSL_ERROR_SYSCALL: return socket_fail(socket, socket_errno ? socket_errno : ECONNRESET);
  default: break;
  }
  unsigned long error = openssl()->ERR_peek_error();
  const char *reason = openssl()->ERR_reason_error_string(error);
  openssl()->ERR_clear_error();
  socket->cause = tls_failure_cause(error);
  if (socket->cause == CAUSE_CERTIFICATE)
    reason =
        openssl()->X509_verify_cert_error_string(openssl()->SSL_get_verify_result(socket->session));
  Buffer *message = &((TlsContext *)socket->context)->message;
  message->size = 0;
  buffer_printf(message, "%s: %s",
                socket->cause == CAUSE_CERTIFICATE ? "the server's certificate was refused"
                                                   : "TLS failed",
                reason ? reason : "no reason given");
  socket->message = message->data;
  return SOCKET_FAILED;
}

static SocketStatus tls_handshake(Socket *socket) {
  const TlsContext *context = socket->context;
  if (!context->shared) {
    socket->cause = context->cause;
    socket->message = context->message.data;
    return SOCKET_FAILED;
  }
  if (!socket->session) socket->session = new_session(socket);
  if (!socket->session) return socket_fail(socket, ENOMEM);
  begin_call(socket);
  SocketStatus status = status_of(socket, openssl()->SSL_connect(socket->session));
  return status == SOCKET_ENDED ? socket_fail(socket, ECONNRESET) : status;
}

/* One read fills OpenSSL's buffer, which holds little more than a record, so all of it fits. */
static SocketStatus tls_read(Socket *socket, char *bytes, size_t *size) {
  *size = 0;
  begin_call(socket);
  do {
    size_t got;
    if (!openssl()->SSL_read_ex(socket->session, bytes + *size, SOCKET_READ_BYTES - *size, &got)) {
      stamps_note_other_bytes(socket->stamps); /* part of a record, or one without data */
      return status_of(socket, 0);
    }
    *size += got;
  } while (openssl()->SSL_has_pending(socket->session));
  return SOCKET_OK;
}

/* The head shares a record with the start of the body. */
static SocketStatus tls_write(Socket *socket, struct iovec parts[2], size_t *written) {
  static _Thread_local char record[RECORD_BYTES];
  begin_call(NULL);
  while (parts[0].iov_len + parts[1].iov_len) {
    size_t size = 0;
    for (struct iovec *part = parts; part < parts + 2; part++) {
      size_t taken = part->iov_len < RECORD_BYTES - size ? part->iov_len : RECORD_BYTES - size;
      memcpy(record + size, part->iov_base, taken);
      *part = (struct iovec){(char *)part->iov_base + taken, part->iov_len - taken};
      size += taken;
    }
    if (!openssl()->SSL_write_ex(socket->session, record, size, &size)) return status_of(socket, 0);
    *written += size;
  }
  return SOCKET_OK;
}

/* No goodbye is written: it would spoil what loss.c reads from TCP, and HTTP needs none. */
static void tls_close(Socket *socket) {
  openssl()->SSL_free(socket->session);
  socket->session = NULL;
}

const SocketFunctions TLS_SOCKET = {tls_handshake, tls_read, tls_write, tls_close};
