#pragma once

#include <stdbool.h>

/* ffi:begin */
/* Where a part lies in a URL: from `start`, up to but without `end`. Both are 0 if it is empty. */
typedef struct {
  int start, end;
} BlUrlSpan;

typedef struct {
  BlUrlSpan scheme, user, host, port, query;
} BlUrlParts;

/* False unless the text is a URL by RFC 3986. */
bool bl_url_split(const char *text, BlUrlParts *parts);
/* ffi:end */
