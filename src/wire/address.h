/* Name look-up, done once before the load: libcurl would start a thread for each. */
#pragma once

/* ffi:begin */
/* Writes the host's addresses as libcurl wants them ("1.2.3.4,[::1]") into `out`, which holds
 * 1024 bytes. Returns NULL, or why there are none. */
const char *bl_resolve(const char *host, char *out);
/* ffi:end */
