/* SplitMix64. Any draw follows from a key and a count, so generators need no shared state. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RNG_STEP UINT64_C(0x9E3779B97F4A7C15)

static inline uint64_t rng_mix(uint64_t value) {
  value = (value ^ (value >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  value = (value ^ (value >> 27)) * UINT64_C(0x94D049BB133111EB);
  return value ^ (value >> 31);
}

static inline uint64_t rng_next(uint64_t *state) {
  return rng_mix(*state += RNG_STEP);
}

/* Uniform in [0, 1). */
static inline double rng_float(uint64_t *state) {
  return (double)(rng_next(state) >> 11) * 0x1p-53;
}

/* ffi:begin */
/* Keys are whole numbers below 2^53, which Lua holds exactly. */
double bl_rng_key_text(double parent, const char *text, size_t size);
double bl_rng_key_number(double parent, double number);
double bl_rng_draw(double key, double count);
/* ffi:end */
