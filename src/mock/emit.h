/* Writes JSON from a template, several times faster than building and dumping a tree. */
#pragma once

#include "base/buffer.h"

/* Appends `shape`, in which ' stands for " and these take an argument each:
 *   %s  a string, quoted and escaped; null for NULL     %d  an int        %l  an int64_t
 *   %r  text that is JSON already                       %f  a double      %b  true or false */
void emit(Buffer *out, const char *shape, ...);
