/* One untimed HTTP request on the calling thread: look-ups and downloads. */
#pragma once

#include <stddef.h>

#include "wire/route.h"

/* ffi:begin */
typedef struct {
  BlRequest request;
  BlRoute route;
  const char *to_file; /* else the body is kept, up to 256 MiB */
  double timeout_s;    /* 0: none, but a minute without a byte still fails */
  bool follow;
} BlFetchRequest;

typedef struct {
  bool done;
  int status;
  const char *error, *kind; /* NULL on success; see cause.h */
  const char *head, *body;
  size_t body_size;
  double received, total;
} BlFetchState;

typedef struct BlFetch BlFetch;

/* The request's body must outlive the fetch. */
BlFetch *bl_fetch_start(const BlFetchRequest *request);
/* Works for up to 0.1 s. The result is valid until the next call. */
const BlFetchState *bl_fetch_step(BlFetch *fetch);
void bl_fetch_close(BlFetch *fetch);
/* ffi:end */
