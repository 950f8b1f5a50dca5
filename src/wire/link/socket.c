#include "wire/link/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

/* Linux 6.3's IP_LOCAL_PORT_RANGE, which older headers lack and older kernels refuse. */
enum { LOCAL_PORT_RANGE = 51 };

int socket_open(int family, int type, int protocol) {
  int descriptor = socket(family, type | SOCK_CLOEXEC, protocol);
  if (descriptor < 0) return descriptor;
  setsockopt(descriptor, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
  /* connect() tries every even port before any odd one, which takes milliseconds once half the
   * range is in use. A socket with a range of its own, even one that narrows nothing, takes any. */
  uint32_t every_port = UINT32_C(65535) << 16 | 1;
  setsockopt(descriptor, IPPROTO_IP, LOCAL_PORT_RANGE, &every_port, sizeof every_port);
  return descriptor;
}

SocketStatus socket_fail(Socket *socket, int number) {
  socket->cause = cause_of_errno(number);
  socket->message = strerror(number);
  return SOCKET_FAILED;
}

static SocketStatus tcp_read(Socket *socket, char *bytes, size_t *size) {
  ssize_t got = stamps_read(socket->stamps, &socket->own_stamps, socket->descriptor, bytes,
                            SOCKET_READ_BYTES);
  *size = got > 0 ? got : 0;
  if (got >= 0) return got ? SOCKET_OK : SOCKET_ENDED;
  return errno == EAGAIN ? SOCKET_WANTS_READ : socket_fail(socket, errno);
}

static SocketStatus tcp_write(Socket *socket, struct iovec parts[2], size_t *written) {
  struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
  ssize_t size = sendmsg(socket->descriptor, &message, MSG_NOSIGNAL);
  if (size < 0) return errno == EAGAIN ? SOCKET_WANTS_WRITE : socket_fail(socket, errno);
  *written += size;
  return (size_t)size < parts[0].iov_len + parts[1].iov_len ? SOCKET_WANTS_WRITE : SOCKET_OK;
}

const SocketFunctions TCP_SOCKET = {.read = tcp_read, .write = tcp_write};
