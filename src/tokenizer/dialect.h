/* Tokenizer files hold Oniguruma's regular expressions, which PCRE2 reads a little differently. */
#pragma once

#include "tokenizer/settings.h"

/* Appends the expression that means the same to PCRE2, or refuses what has no such form. */
bool dialect_translate(Text source, Buffer *out, Fault *fault);
