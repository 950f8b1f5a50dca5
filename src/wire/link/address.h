/* Name look-up, done once before the load: the wire thread must never wait for it. */
#pragma once

#include "wire/route.h"

/* ffi:begin */
typedef struct {
  int count;
  char texts[BL_MAX_ADDRESSES][64];
} BlAddresses;

/* Returns NULL, or why the host has no address. */
const char *bl_resolve(const char *host, BlAddresses *addresses);
/* ffi:end */
