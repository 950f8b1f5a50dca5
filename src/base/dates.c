#include "base/dates.h"

#include <math.h>
#include <time.h>

double bl_date_parse(const char *text, const char *format) {
  struct tm parts = {.tm_year = 70, .tm_mday = 1};
  const char *end = strptime(text, format, &parts);
  if (!end || *end) return NAN;
  if (parts.tm_year + 1900 < 100) parts.tm_year += 2000;
  struct tm given = parts;
  time_t seconds = timegm(&parts);
  /* strptime takes a 31st of any month, which timegm then moves into the next. */
  if (given.tm_mday > 29 && parts.tm_mday != given.tm_mday) return NAN;
  return (double)(seconds - given.tm_gmtoff);
}
