#pragma once

#include "wire/link/curl/libcurl.h"

#include "wire/cause.h"

/* `error` is the handle's CURLOPT_ERRORBUFFER. */
Cause failure_cause(CURL *easy, CURLcode result, const char *error);
