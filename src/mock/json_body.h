/* Parses a request's JSON. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* Gives what json_loadb would, but several times faster for a body that is mostly one prompt. */
json_t *json_body_parse(const Buffer *body, json_error_t *error);
