/* Hand-written matchers for the ASCII cases of the regular expressions that most models split
 * words with. They are several times as fast as PCRE2, which still decides everything else. */
#pragma once

#include "tokenizer/lists.h"
#include "tokenizer/unicode.h"

#define GPT2_WORDS                                                                                 \
  "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

/* Appends the matches that follow each other without a gap from `at`, for as long as it is sure of
 * them, and returns where it stopped. The text must have its slack. */
typedef size_t Shortcut(Text text, size_t at, Spans *matches);

/* NULL if there is none for this expression. */
Shortcut *shortcut_for(const char *expression);
