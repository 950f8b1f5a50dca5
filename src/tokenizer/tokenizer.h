/* A tokenizer read from Hugging Face's tokenizer.json. It adds no special tokens, and neither
 * truncates nor pads. One thread at a time may use it, and each result lasts until the next call.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ffi:begin */
typedef struct Tokenizer Tokenizer;

/* `json` may be any bytes, and is not kept. NULL, with the reason in `error`, if it is refused. */
Tokenizer *bl_tokenizer_load(const char *json, size_t size, char *error, size_t error_size);
void bl_tokenizer_free(Tokenizer *tokenizer);

/* Bytes that are not UTF-8 count as U+FFFD. Both give NULL on failure: see bl_tokenizer_error. */
const uint32_t *bl_tokenizer_encode(Tokenizer *tokenizer, const char *text, size_t size,
                                    size_t *count);

/* Ids without a token are left out. */
const char *bl_tokenizer_decode(Tokenizer *tokenizer, const uint32_t *ids, size_t count,
                                bool skip_special, size_t *size);
const char *bl_tokenizer_error(const Tokenizer *tokenizer);

/* One more than the highest id. */
uint32_t bl_tokenizer_size(const Tokenizer *tokenizer);

/* How many tokens the post-processor would put around one text; -1 if it is of an unknown kind. */
int bl_tokenizer_framing_count(const Tokenizer *tokenizer);
/* ffi:end */
