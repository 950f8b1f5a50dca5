/* Added tokens, such as <|endoftext|>, which are found in a text before it is split into words. */
#pragma once

#include "tokenizer/pairs.h"
#include "tokenizer/unicode.h"

typedef struct {
  uint32_t id;
  bool single_word;             /* counts only where no word character touches it */
  bool strip_left, strip_right; /* swallows the white space on that side */
} AddedToken;

/* Starts zeroed. */
typedef struct {
  Buffer tokens;   /* AddedToken */
  Buffer contents; /* their texts, one after the other */
  Ids ends;
  Pairs edges;    /* of a trie: from a node and a byte to a node */
  Ids node_token; /* the token that ends at each node, or NO_ID */
  bool starts[256];
  int only_start; /* the first byte of every token, or -1 */
} AddedSet;

/* False if the set is full. Seal it after the last token. */
bool added_insert(AddedSet *set, Text content, AddedToken token);
void added_seal(AddedSet *set);

/* The id of the leftmost longest token from `from` on, with what it covers; NO_ID if none. */
uint32_t added_find(const AddedSet *set, Text text, size_t from, Span *covered);

void added_free(AddedSet *set);
