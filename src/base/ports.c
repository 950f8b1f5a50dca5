#include "base/ports.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

int bl_free_port(void) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  socklen_t size = sizeof address;
  int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return 0;
  if (!bind(descriptor, (struct sockaddr *)&address, size))
    getsockname(descriptor, (struct sockaddr *)&address, &size);
  close(descriptor);
  return ntohs(address.sin_port);
}
