/* Something to look for in a text: a string, a class of characters or a regular expression. */
#pragma once

#include "tokenizer/lists.h"
#include "tokenizer/settings.h"

typedef struct Pattern Pattern;

/* `literal` must outlive the pattern. */
Pattern *pattern_literal(Text literal);

/* Each character of the class is a match of its own. */
Pattern *pattern_class(CharClass *member);

/* These two give NULL at a fault. The second reads a component's "pattern". */
Pattern *pattern_regex(Text expression, Fault *fault);
Pattern *pattern_read(const json_t *component, Fault *fault);

/* Whether it looks like an expression that cuts a text into words. */
bool pattern_finds_words(const Pattern *pattern);

/* The matches in order, until the next call. `text` must have its slack. */
const Spans *pattern_find(Pattern *pattern, Text text, Fault *fault);

/* Appends `text` with each match replaced. */
void pattern_replace(Pattern *pattern, Text text, Text replacement, Buffer *out, Fault *fault);

void pattern_free(Pattern *pattern);
