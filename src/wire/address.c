#include "wire/address.h"

#include <netdb.h>
#include <stdio.h>

enum { ROOM = 1024, LONGEST_ADDRESS = 64 };

const char *bl_resolve(const char *host, char *out) {
  struct addrinfo *found, wanted = {.ai_socktype = SOCK_STREAM};
  int problem = getaddrinfo(host, NULL, &wanted, &found);
  if (problem) return gai_strerror(problem);
  size_t used = 0;
  for (const struct addrinfo *one = found; one; one = one->ai_next) {
    char text[LONGEST_ADDRESS];
    if (used + LONGEST_ADDRESS + 4 > ROOM) break;
    if (getnameinfo(one->ai_addr, one->ai_addrlen, text, sizeof text, NULL, 0, NI_NUMERICHOST)) {
      continue;
    }
    used += snprintf(out + used, ROOM - used, one->ai_family == AF_INET6 ? "%s[%s]" : "%s%s",
                     used ? "," : "", text);
  }
  freeaddrinfo(found);
  return used ? NULL : "it has no usable address";
}
