/* A pull parser for the two large values of a tokenizer file, the vocabulary and the merges.
 * Building a tree of them would take ten times as long as all the rest of loading. */
#pragma once

#include "tokenizer/settings.h"

typedef struct {
  Text text; /* valid UTF-8 */
  size_t at;
  Fault *fault;
} Scanner;

/* A fault that names the line. Always false. */
bool scanner_fail(Scanner *scanner, const char *expected);

/* The next byte that is not white space, left unread; 0 at the end. */
char scanner_peek(Scanner *scanner);
bool scanner_expect(Scanner *scanner, char mark);

/* Steps through an array or object, `open` being its bracket: true before each item, false after
 * the last or at a fault. `index` counts the calls from 0. */
bool scanner_next(Scanner *scanner, char open, size_t index);

/* Appends a string's value; the second also reads the colon after it. */
bool scanner_string(Scanner *scanner, Buffer *out);
bool scanner_key(Scanner *scanner, Buffer *out);

bool scanner_whole_number(Scanner *scanner, uint32_t limit, uint32_t *number);
bool scanner_real_number(Scanner *scanner, double *number);

/* Any value as a tree, which the caller owns; NULL at a fault. */
json_t *scanner_tree(Scanner *scanner);
