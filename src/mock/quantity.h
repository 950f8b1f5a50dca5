/* Numbers as people write them in flags and headers. Each parser returns false on bad text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "20ms", "1.5s", "2m", or bare seconds; at most a day. */
bool quantity_time(const char *text, int64_t *ns);
/* "0.1" or "10%"; from 0 to 1. */
bool quantity_share(const char *text, double *share);
bool quantity_count(const char *text, int min, int max, int *count);
