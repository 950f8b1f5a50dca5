#include "wire/sockets.h"

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>

/* Linux 6.3's IP_LOCAL_PORT_RANGE, which older headers lack and older kernels refuse. */
enum { LOCAL_PORT_RANGE = 51 };

int sockets_open(int family, int type, int protocol) {
  int descriptor = socket(family, type | SOCK_CLOEXEC, protocol);
  if (descriptor < 0) return descriptor;
  setsockopt(descriptor, SOL_SOCKET, SO_TIMESTAMPNS, &(int){1}, sizeof(int));
  /* connect() tries every even port before any odd one, which takes milliseconds once half the
   * range is in use. A socket with a range of its own, even one that narrows nothing, takes any. */
  uint32_t every_port = UINT32_C(65535) << 16 | 1;
  setsockopt(descriptor, IPPROTO_IP, LOCAL_PORT_RANGE, &every_port, sizeof every_port);
  return descriptor;
}
