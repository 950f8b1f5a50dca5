/* Name look-up, done once before the load: libcurl would start a thread for each. */
#pragma once

#include <sys/socket.h>

enum { MAX_ADDRESSES = 2 };

typedef struct {
  struct sockaddr_storage storage;
  socklen_t size;
} Address;

/* Reads "PORT ADDRESS...", all in numbers. Returns how many addresses there are; 0 if any is bad.
 */
int addresses_parse(const char *text, Address addresses[MAX_ADDRESSES]);

/* ffi:begin */
/* Writes the host's addresses as libcurl wants them ("1.2.3.4,[::1]") into `out`, which holds
 * 1024 bytes. Returns NULL, or why there are none. */
const char *bl_resolve(const char *host, char *out);
/* ffi:end */
