/* The ways in which the mock fails on request. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  FAULT_NONE,
  FAULT_STATUS,    /* an HTTP error in place of the reply */
  FAULT_ERROR,     /* the protocol's error event inside a 200 */
  FAULT_TRUNCATE,  /* half a frame, then the connection closes */
  FAULT_EARLY_END, /* HTTP ends cleanly before the protocol does */
  FAULT_MALFORMED, /* one frame that is not JSON */
  FAULT_STALL,     /* silence until the client hangs up */
  FAULT_RESET,     /* a TCP reset */
  FAULT_DRIP,      /* a correct reply, a few bytes at a time */
} FaultKind;

#define FAULT_NAMES                                                                                \
  "an HTTP status (400 to 599), error, truncate, early-end, malformed, stall, reset or drip"

typedef struct {
  FaultKind kind;
  int status;
} Fault;

enum { FAULT_PLAN_MAX = 16 };

typedef struct {
  Fault faults[FAULT_PLAN_MAX];
  double shares[FAULT_PLAN_MAX];
  size_t count;
} FaultPlan;

bool fault_parse(const char *name, Fault *fault);
/* Adds "KIND[=SHARE],...". False on bad text, or when the shares add up to more than 1. */
bool fault_plan_add(FaultPlan *plan, const char *text);
/* `draw` is uniform in [0, 1). */
Fault fault_plan_pick(const FaultPlan *plan, double draw);
