#include "base/rng.h"

#include <string.h>
#include <xxhash.h>

static uint64_t bits_of(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

double bl_rng_key_text(double parent, const char *text, size_t size) {
  return (double)(XXH64(text, size, bits_of(parent)) >> 11);
}

double bl_rng_key_number(double parent, double number) {
  uint64_t mixed = rng_mix(bits_of(parent) + RNG_STEP) ^ bits_of(number);
  return (double)(rng_mix(rng_mix(mixed)) >> 11);
}

double bl_rng_draw(double key, double count) {
  uint64_t state = rng_mix(bits_of(key)) + (uint64_t)count * RNG_STEP;
  return rng_float(&state);
}
