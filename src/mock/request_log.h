/* --log: a JSON line for each request, on disk before its reply starts. */
#pragma once

#include "mock/call.h"

/* `needs_model` says whether the request itself counts as in flight. */
void request_log_write(const Call *call, bool needs_model);
