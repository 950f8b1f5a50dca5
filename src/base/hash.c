#include "base/hash.h"

#include <stdbool.h>

#include "base/openssl.h"

void bl_sha256(const char *data, size_t size, unsigned char *digest) {
  openssl()->SHA256((const unsigned char *)data, size, digest);
}

void bl_hmac_sha256(const char *key, size_t key_size, const char *data, size_t size,
                    unsigned char *digest) {
  openssl()->HMAC(openssl()->EVP_sha256(), key, (int)key_size, (const unsigned char *)data, size,
                  digest, NULL);
}

int bl_base64(unsigned char *out, const char *data, int size) {
  return openssl()->EVP_EncodeBlock(out, (const unsigned char *)data, size);
}

int bl_base64_decode(const char *text, size_t size, unsigned char *out) {
  EVP_ENCODE_CTX *context = openssl()->EVP_ENCODE_CTX_new();
  int length = 0, rest = 0;
  openssl()->EVP_DecodeInit(context);
  bool ok = openssl()->EVP_DecodeUpdate(context, out, &length, (const unsigned char *)text,
                                        (int)size) >= 0 &&
            openssl()->EVP_DecodeFinal(context, out + length, &rest) >= 0;
  openssl()->EVP_ENCODE_CTX_free(context);
  return ok ? length + rest : -1;
}
