/* The "decoder" of a tokenizer file: what turns the texts of tokens back into a text. */
#pragma once

#include "tokenizer/settings.h"

typedef struct Decoder Decoder;

/* `config` may be NULL, and must outlive the result, which is never NULL. */
Decoder *decoder_new(const json_t *config, Fault *fault);

/* Whether it takes tokens as byte-level vocabularies spell them. */
bool decoder_takes_spelled_bytes(const Decoder *decoder);

/* Give it each token, then take the text, which lasts until the next token. */
void decoder_add(Decoder *decoder, Text token);
Text decoder_finish(Decoder *decoder, Fault *fault);

void decoder_free(Decoder *decoder);
