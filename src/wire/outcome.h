/* Whose fault a libcurl error is, in words that are the same for every request that meets it. */
#pragma once

#include "wire/wire.h"

typedef struct {
  CURL *easy;
  CURLcode code;
  const char *curl_words;
  int socket_errno; /* of socket(), which libcurl does not keep */
  bool sent, answered;
} Failure;

BlOutcome outcome_of(const Failure *failure, char *message, size_t size);
