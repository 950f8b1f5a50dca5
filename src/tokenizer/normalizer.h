/* The "normalizer" of a tokenizer file: what rewrites a text before it is split. */
#pragma once

#include "tokenizer/settings.h"

typedef struct Normalizer Normalizer;

/* `config` may be NULL, and must outlive the result, which is never NULL. */
Normalizer *normalizer_new(const json_t *config, Fault *fault);

/* The result lasts until the next call. `*first` says that the text starts the input, and is
 * cleared when its start is stripped. */
Text normalizer_apply(Normalizer *normalizer, Text text, bool *first, Fault *fault);

void normalizer_free(Normalizer *normalizer);
