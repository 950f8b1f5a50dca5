/* Text to token ids and back: a real tokenizer, or one token for each word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "tokenizer/lists.h"

/* The token of --bos has no text, so its id is one that no tokenizer gives to a word. */
enum { BOS_ID = INT32_MAX };

typedef struct Vocabulary Vocabulary;

/* `path` is a tokenizer.json, or NULL for words. On failure prints why and returns NULL. */
Vocabulary *vocabulary_open(const char *path);
void vocabulary_encode(Vocabulary *vocabulary, const char *text, size_t size, Ids *tokens);
/* A word's id is its hash, so only words that were shown here can be decoded as themselves.
 * Any other id decodes to a word such as "#123", which encodes back to it. */
void vocabulary_remember(Vocabulary *vocabulary, const char *text, size_t size);
void vocabulary_decode(Vocabulary *vocabulary, const Ids *tokens, Buffer *text);
void vocabulary_close(Vocabulary *vocabulary);

/* A common word with a space before it: one token in nearly any tokenizer. */
const char *vocabulary_word(uint64_t draw);
