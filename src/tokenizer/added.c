#include "tokenizer/added.h"

#include <stdlib.h>

enum { ROOT = 0 };

bool added_insert(AddedSet *set, Text content, AddedToken token) {
  if (content.size == 0) return true;
  if (set->contents.size + content.size >= PAIR_KEY_LIMIT) return false;
  buffer_append(&set->tokens, &token, sizeof token);
  buffer_append(&set->contents, content.data, content.size);
  ids_push(&set->ends, (uint32_t)set->contents.size);
  return true;
}

static uint32_t child(AddedSet *set, uint32_t node, uint8_t byte) {
  uint32_t found = pairs_find(&set->edges, node, byte);
  if (found != PAIR_ABSENT) return found;
  pairs_set(&set->edges, node, byte, (uint32_t)set->node_token.count);
  ids_push(&set->node_token, NO_ID);
  return (uint32_t)set->node_token.count - 1;
}

void added_seal(AddedSet *set) {
  pairs_init(&set->edges, set->contents.size);
  ids_push(&set->node_token, NO_ID);
  const uint8_t *bytes = (const uint8_t *)set->contents.data;
  for (uint32_t token = 0, at = 0; token < set->ends.count; token++) {
    set->starts[bytes[at]] = true;
    set->only_start = token == 0 || set->only_start == bytes[at] ? bytes[at] : -1;
    uint32_t node = ROOT;
    while (at < set->ends.items[token]) node = child(set, node, bytes[at++]);
    set->node_token.items[node] = token;
  }
}

static size_t next_start(const AddedSet *set, Text text, size_t at) {
  if (set->only_start >= 0) {
    const char *found = memchr(text.data + at, set->only_start, text.size - at);
    return found ? (size_t)(found - text.data) : text.size;
  }
  while (at < text.size && !set->starts[(uint8_t)text.data[at]]) at++;
  return at;
}

static const AddedToken *longest_at(const AddedSet *set, Text text, size_t at, size_t *end) {
  const AddedToken *tokens = (const void *)set->tokens.data, *longest = NULL;
  for (uint32_t node = ROOT; at < text.size;) {
    node = pairs_find(&set->edges, node, (uint8_t)text.data[at++]);
    if (node == PAIR_ABSENT) break;
    if (set->node_token.items[node] == NO_ID) continue;
    longest = &tokens[set->node_token.items[node]];
    *end = at;
  }
  return longest;
}

static bool touches_word(Text text, size_t start, size_t end) {
  return (start > 0 && unicode_is_word(unicode_previous(text.data, &start))) ||
         (end < text.size && unicode_is_word(unicode_next(text.data, &end)));
}

uint32_t added_find(const AddedSet *set, Text text, size_t from, Span *covered) {
  if (set->ends.count == 0) return NO_ID;
  for (size_t at = from, end; (at = next_start(set, text, at)) < text.size; at = end) {
    end = at + 1;
    const AddedToken *token = longest_at(set, text, at, &end);
    if (!token || (token->single_word && touches_word(text, at, end))) continue;
    covered->start = token->strip_left ? unicode_skip_spaces_back(text, at, from) : at;
    covered->end = token->strip_right ? unicode_skip_spaces(text, end) : end;
    return token->id;
  }
  return NO_ID;
}

void added_free(AddedSet *set) {
  buffer_free(&set->tokens);
  buffer_free(&set->contents);
  free(set->ends.items);
  free(set->edges.slots);
  free(set->node_token.items);
}
