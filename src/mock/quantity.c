#include "mock/quantity.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAX_TIME_NS 86400e9

/* Returns what follows a finite number that is not negative, or NULL. */
static const char *read_number(const char *text, double *value) {
  char *rest = NULL;
  *value = strtod(text, &rest);
  if (rest == text || !isfinite(*value) || *value < 0) return NULL;
  return rest + strspn(rest, " ");
}

bool quantity_time(const char *text, int64_t *ns) {
  static const struct {
    const char *name;
    double ns;
  } units[] = {{"ns", 1},  {"us", 1e3}, {"µs", 1e3}, {"ms", 1e6},
               {"s", 1e9}, {"", 1e9},   {"m", 60e9}, {"h", 3600e9}};
  double value = 0;
  const char *unit = read_number(text, &value);
  for (size_t i = 0; unit && i < sizeof units / sizeof *units; i++) {
    if (strcmp(unit, units[i].name) != 0 || value * units[i].ns > MAX_TIME_NS) continue;
    *ns = llround(value * units[i].ns);
    return true;
  }
  return false;
}

bool quantity_share(const char *text, double *share) {
  const char *unit = read_number(text, share);
  if (!unit || (*unit && strcmp(unit, "%") != 0)) return false;
  if (*unit) *share /= 100;
  return *share <= 1;
}

bool quantity_count(const char *text, int min, int max, int *count) {
  double value = 0;
  const char *rest = read_number(text, &value);
  if (!rest || *rest || value != floor(value) || value < min || value > max) return false;
  *count = (int)value;
  return true;
}
