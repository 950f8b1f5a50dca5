/* A job's head as the text of an HTTP/1.1 request, with the headers that libcurl would add. */
#pragma once

#include "base/buffer.h"
#include "wire/job.h"

/* Most requests repeat the last one's head, but for its length. Zeroed memory is empty. */
typedef struct {
  Buffer given, text;
  size_t fixed_size; /* of the text before Content-Length */
} RequestHead;

/* Valid until the next call. */
const Buffer *request_head(RequestHead *last, const Job *job);
void request_head_free(RequestHead *last);
