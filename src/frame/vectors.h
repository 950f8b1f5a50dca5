/* Shortens the vectors in JSON text, for a reply whose vectors are only counted. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* Appends `bytes` without the middle of any long list of numbers, or the rest of any long run of
 * base64. `bytes` may be any piece of the text: valid JSON stays valid, and no vector is emptied.
 */
void vectors_append_shortened(Buffer *buffer, const char *bytes, size_t size);
