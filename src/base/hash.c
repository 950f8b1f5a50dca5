#include "base/hash.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdbool.h>

void bl_hmac_sha256(const char *key, size_t key_size, const char *data, size_t size,
                    unsigned char *digest) {
  HMAC(EVP_sha256(), key, (int)key_size, (const unsigned char *)data, size, digest, NULL);
}

int bl_base64_decode(const char *text, size_t size, unsigned char *out) {
  EVP_ENCODE_CTX *context = EVP_ENCODE_CTX_new();
  int length = 0, rest = 0;
  EVP_DecodeInit(context);
  bool ok = EVP_DecodeUpdate(context, out, &length, (const unsigned char *)text, (int)size) >= 0 &&
            EVP_DecodeFinal(context, out + length, &rest) >= 0;
  EVP_ENCODE_CTX_free(context);
  return ok ? length + rest : -1;
}
