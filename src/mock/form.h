/* multipart/form-data, as audio uploads use it. */
#pragma once

#include <jansson.h>
#include <stddef.h>

/* Returns an object with a string for each field and {"bytes": N} for each file, or NULL when the
 * body is no form of this content type. */
json_t *form_parse(const char *content_type, const char *body, size_t size);
