#include "wire/address.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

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

int addresses_parse(const char *text, Address addresses[MAX_ADDRESSES]) {
  char copy[ROOM], *rest = NULL;
  snprintf(copy, sizeof copy, "%s", text);
  const char *port = strtok_r(copy, " ", &rest);
  int count = 0;
  for (const char *host; (host = strtok_r(NULL, " ", &rest)); count++) {
    struct addrinfo *found,
        wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    if (count == MAX_ADDRESSES || getaddrinfo(host, port, &wanted, &found)) return 0;
    memcpy(&addresses[count].storage, found->ai_addr, found->ai_addrlen);
    addresses[count].size = found->ai_addrlen;
    freeaddrinfo(found);
  }
  return count;
}
