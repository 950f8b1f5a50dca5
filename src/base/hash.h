#pragma once

#include <stddef.h>

/* ffi:begin */
/* `digest` holds 32 bytes. */
void bl_sha256(const char *data, size_t size, unsigned char *digest);
void bl_hmac_sha256(const char *key, size_t key_size, const char *data, size_t size,
                    unsigned char *digest);
/* `out` holds 4 bytes for every 3, rounded up, and one more. Returns the length. */
int bl_base64(unsigned char *out, const char *data, int size);
/* `out` holds as many bytes as `text`. Returns the length, or -1 if the text is not base64. */
int bl_base64_decode(const char *text, size_t size, unsigned char *out);
/* ffi:end */
