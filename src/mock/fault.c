#include "mock/fault.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "mock/quantity.h"

bool fault_parse(const char *name, Fault *fault) {
  static const char *const names[] = {
      [FAULT_NONE] = "none",           [FAULT_ERROR] = "error",
      [FAULT_TRUNCATE] = "truncate",   [FAULT_EARLY_END] = "early-end",
      [FAULT_MALFORMED] = "malformed", [FAULT_STALL] = "stall",
      [FAULT_RESET] = "reset",         [FAULT_DRIP] = "drip"};
  for (size_t kind = 0; kind < sizeof names / sizeof *names; kind++) {
    if (!names[kind] || strcmp(name, names[kind]) != 0) continue;
    *fault = (Fault){.kind = (FaultKind)kind};
    return true;
  }
  fault->kind = FAULT_STATUS;
  return quantity_count(name, 400, 599, &fault->status);
}

static bool add_entry(FaultPlan *plan, char *entry) {
  if (plan->count == FAULT_PLAN_MAX) return false;
  double share = 1;
  char *equals = strchr(entry, '=');
  if (equals) {
    *equals = '\0';
    if (!quantity_share(equals + 1, &share)) return false;
  }
  plan->shares[plan->count] = share;
  return fault_parse(entry, &plan->faults[plan->count++]);
}

bool fault_plan_add(FaultPlan *plan, const char *text) {
  char *copy = xstrdup(text);
  char *rest = NULL;
  bool ok = true;
  for (char *entry = strtok_r(copy, ", ", &rest); ok && entry;
       entry = strtok_r(NULL, ", ", &rest)) {
    ok = add_entry(plan, entry);
  }
  free(copy);
  double total = 0;
  for (size_t i = 0; i < plan->count; i++) total += plan->shares[i];
  return ok && total <= 1 + 1e-9;
}

Fault fault_plan_pick(const FaultPlan *plan, double draw) {
  for (size_t i = 0; i < plan->count; i++) {
    if (draw < plan->shares[i]) return plan->faults[i];
    draw -= plan->shares[i];
  }
  return (Fault){.kind = FAULT_NONE};
}
