#include "wire/link/address.h"

#include <netdb.h>

const char *bl_resolve(const char *host, BlAddresses *addresses) {
  struct addrinfo *found, wanted = {.ai_socktype = SOCK_STREAM};
  int problem = getaddrinfo(host, NULL, &wanted, &found);
  if (problem) return gai_strerror(problem);
  addresses->count = 0;
  for (struct addrinfo *one = found; one && addresses->count < BL_MAX_ADDRESSES;
       one = one->ai_next) {
    addresses->count +=
        !getnameinfo(one->ai_addr, one->ai_addrlen, addresses->texts[addresses->count],
                     sizeof *addresses->texts, NULL, 0, NI_NUMERICHOST);
  }
  freeaddrinfo(found);
  return addresses->count ? NULL : "it has no usable address";
}
