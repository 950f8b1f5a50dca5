#include "base/hash.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

void bl_sha256(const char *data, size_t size, unsigned char *digest) {
  SHA256((const unsigned char *)data, size, digest);
}

void bl_hmac_sha256(const char *key, size_t key_size, const char *data, size_t size,
                    unsigned char *digest) {
  HMAC(EVP_sha256(), key, (int)key_size, (const unsigned char *)data, size, digest, NULL);
}

int bl_base64(const char *data, size_t size, unsigned char *out) {
  return EVP_EncodeBlock(out, (const unsigned char *)data, (int)size);
}
