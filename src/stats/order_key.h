// Doubles as unsigned integers that sort the same way, so that their leading bits name a range.
#pragma once

#include <stdint.h>
#include <string.h>

#define ORDER_KEY_SIGN (UINT64_C(1) << 63)

static inline uint64_t order_key_from(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (bits & ORDER_KEY_SIGN) ? ~bits : bits | ORDER_KEY_SIGN;
}

static inline double order_key_value(uint64_t key) {
  uint64_t bits = (key & ORDER_KEY_SIGN) ? key ^ ORDER_KEY_SIGN : ~key;
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}
