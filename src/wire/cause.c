#include "wire/cause.h"

#include <errno.h>
#include <stddef.h>

#define NAMES(name, ...) {__VA_ARGS__},
const CauseNames CAUSES[] = {EACH_CAUSE(NAMES)};

Cause cause_of_errno(int number) {
  switch (number) {
  case ECONNREFUSED: return CAUSE_REFUSED;
  case ECONNRESET:
  case EPIPE: return CAUSE_CLOSED;
  case EMFILE:
  case ENFILE:
  case ENOBUFS:
  case ENOMEM:
  case EADDRNOTAVAIL: return CAUSE_EXHAUSTED;
  default: return CAUSE_UNREACHABLE;
  }
}
