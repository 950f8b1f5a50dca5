/* Whose fault an error is, in words that are the same for every request that meets it. */
#pragma once

#include "wire/wire.h"

typedef struct {
  CURL *easy;
  CURLcode code;
  const char *curl_words;
  int socket_errno; /* of socket(), which libcurl does not keep */
  bool sent, answered;
} Failure;

#define OUTCOME_CUT_SHORT "the connection closed before the reply was complete"

/* For a connection that could not be made. */
BlOutcome outcome_of_errno(int number, char *message, size_t size);
BlOutcome outcome_of(const Failure *failure, char *message, size_t size);
