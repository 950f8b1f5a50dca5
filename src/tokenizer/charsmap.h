/* SentencePiece's compiled table of replacements, the "Precompiled" normalizer. */
#pragma once

#include "tokenizer/settings.h"

typedef struct Charsmap Charsmap;

/* NULL at a fault. */
Charsmap *charsmap_new(Text base64, Fault *fault);
void charsmap_apply(const Charsmap *map, Text text, Buffer *out);
void charsmap_free(Charsmap *map);
