/* Random text from a pool of words. The same key always gives the same words, so a shorter text is
 * a prefix of a longer one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* ffi:begin */
typedef struct Words Words;

/* Copies the white-space separated words of `list`, skipping any of over 15 bytes. NULL if no word
 * is left. */
Words *bl_words_new(const char *list, size_t size);
void bl_words_free(Words *words);

/* `count` words with a space between them. The text lasts until the next call on this pool. */
const char *bl_words_text(Words *words, size_t count, uint64_t key, size_t *size);

/* The positions in the pool, from 0, of the words of that text. They last until the next call. */
const uint32_t *bl_words_positions(Words *words, size_t count, uint64_t key);
/* ffi:end */
