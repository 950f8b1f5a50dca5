/* Byte-pair encoding: a word starts as characters, and the neighbours with the earliest merge are
 * joined until none can be. */
#include <stdlib.h>
#include <string.h>

#include "tokenizer/model.h"
#include "tokenizer/pairs.h"

enum {
  TABLED_CHARACTERS = 0x180, /* covers the byte-level alphabet */
  SHORT_WORD = 32,           /* up to here a scan for the best merge beats a tree */
};

typedef struct {
  uint32_t previous, next;
} Link;

typedef struct {
  Model model;
  const Vocabulary *vocabulary;
  Pairs ranks;
  uint32_t *merged_by_rank;
  uint32_t character_ids[TABLED_CHARACTERS];
  ByteTokens byte_tokens;
  uint32_t unknown_id;
  bool fuse_unknown, whole_words_first;
  Text prefix, suffix; /* marks on a word's later characters, and on its last */
  bool joins_marker[256];
  Buffer spelling, tree, links;
} Bpe;

static void add_merge(Bpe *bpe, uint32_t rank, Text left, Text right, Fault *fault) {
  Text merged = {left.data, left.size + right.size};
  if (bpe->prefix.size > 0 && text_starts_with(right, bpe->prefix)) {
    bpe->spelling.size = 0;
    buffer_append(&bpe->spelling, left.data, left.size);
    buffer_append(&bpe->spelling, right.data + bpe->prefix.size, right.size - bpe->prefix.size);
    merged = text_of(&bpe->spelling);
  }
  uint32_t left_id = vocabulary_find(bpe->vocabulary, left);
  uint32_t right_id = vocabulary_find(bpe->vocabulary, right);
  bpe->merged_by_rank[rank] = vocabulary_find(bpe->vocabulary, merged);
  if (left_id == NO_ID || right_id == NO_ID || bpe->merged_by_rank[rank] == NO_ID) {
    fault_set(fault, "merge %u has a token that is not in the vocabulary", rank + 1);
    return;
  }
  pairs_set(&bpe->ranks, left_id, right_id, rank);
}

/* Notes what the merge would join across a cut before a ▁. False if one byte cannot tell. */
static bool note_join(Bpe *bpe, Text left, Text right) {
  if (left.size == 0 || right.size == 0) return false;
  if (!text_starts_with(right, TEXT(WORD_MARKER))) return true;
  uint32_t id = vocabulary_find(bpe->vocabulary, left);
  bpe->joins_marker[(uint8_t)left.data[left.size - 1]] = true;
  return id != bpe->unknown_id && !memmem(left.data, left.size, "<0x", 3);
}

static void read_merges(Bpe *bpe, const TokenizerFile *file, Fault *fault) {
  size_t count = file->merge_ends.count / 2, start = 0;
  pairs_init(&bpe->ranks, count);
  bpe->merged_by_rank = xcalloc(count + 1, sizeof *bpe->merged_by_rank);
  bool can_cut = !bpe->whole_words_first && bpe->prefix.size == 0 && bpe->suffix.size == 0 &&
                 vocabulary_find(bpe->vocabulary, TEXT(WORD_MARKER)) != NO_ID;
  Text bytes = {file->merge_bytes.data, file->merge_bytes.size};
  for (uint32_t rank = 0; rank < count && !fault->failed; rank++) {
    size_t middle = file->merge_ends.items[2 * rank], end = file->merge_ends.items[2 * rank + 1];
    Text left = text_slice(bytes, start, middle), right = text_slice(bytes, middle, end);
    add_merge(bpe, rank, left, right, fault);
    can_cut = can_cut && note_join(bpe, left, right);
    start = end;
  }
  /* A character that is dropped for want of a token lets its neighbours meet. */
  if (can_cut && bpe->unknown_id != NO_ID) bpe->model.joins_marker = bpe->joins_marker;
}

static Text marked_character(Bpe *bpe, Text word, size_t start, size_t end) {
  if (bpe->prefix.size + bpe->suffix.size == 0) return text_slice(word, start, end);
  bpe->spelling.size = 0;
  if (start > 0) buffer_append(&bpe->spelling, bpe->prefix.data, bpe->prefix.size);
  buffer_append(&bpe->spelling, word.data + start, end - start);
  if (end == word.size) buffer_append(&bpe->spelling, bpe->suffix.data, bpe->suffix.size);
  return text_of(&bpe->spelling);
}

static void append_characters(Bpe *bpe, Text word, Ids *out) {
  bool unknown_pending = false;
  for (size_t at = 0; at < word.size;) {
    size_t start = at;
    int32_t code = unicode_next(word.data, &at);
    uint32_t id = code < TABLED_CHARACTERS ? bpe->character_ids[code] : NO_ID;
    if (id == NO_ID) {
      Text character = marked_character(bpe, word, start, at);
      id = vocabulary_find(bpe->vocabulary, character);
      if (id == NO_ID && byte_tokens_spell(&bpe->byte_tokens, character, out)) continue;
    }
    if (unknown_pending && (id != NO_ID || !bpe->fuse_unknown)) ids_push(out, bpe->unknown_id);
    unknown_pending = id == NO_ID && bpe->unknown_id != NO_ID;
    if (id != NO_ID) ids_push(out, id);
  }
  if (unknown_pending) ids_push(out, bpe->unknown_id);
}

/* Both ways to merge work in place and return how many ids are left. They order candidates by rank
 * and then by position, packed into one number. */

static size_t merge_short(const Bpe *bpe, uint32_t *ids, size_t count) {
  enum { POSITION_BITS = 5, NONE = PAIR_ABSENT << POSITION_BITS };
  _Static_assert(SHORT_WORD == 1 << POSITION_BITS, "a position must fit beside its rank");
  uint32_t candidates[SHORT_WORD];
  uint64_t live = ((uint64_t)1 << count) - 1;
  for (uint32_t at = 0; at + 1 < count; at++) {
    candidates[at] = pairs_find(&bpe->ranks, ids[at], ids[at + 1]) << POSITION_BITS | at;
  }
  for (;;) {
    uint32_t best = NONE;
    for (size_t at = 0; at + 1 < count; at++) best = candidates[at] < best ? candidates[at] : best;
    if (best == NONE) break;
    uint32_t at = best % SHORT_WORD, id = bpe->merged_by_rank[best >> POSITION_BITS];
    uint64_t before = live & (((uint64_t)1 << at) - 1), after = live >> at >> 1 << at << 1;
    candidates[at] = candidates[__builtin_ctzll(after)] = NONE;
    live ^= after & -after;
    after &= after - 1;
    ids[at] = id;
    if (after) {
      candidates[at] =
          pairs_find(&bpe->ranks, id, ids[__builtin_ctzll(after)]) << POSITION_BITS | at;
    }
    if (before) {
      uint32_t previous = 63 - (uint32_t)__builtin_clzll(before);
      candidates[previous] = pairs_find(&bpe->ranks, ids[previous], id) << POSITION_BITS | previous;
    }
  }
  size_t left = 0;
  for (; live; live &= live - 1) ids[left++] = ids[__builtin_ctzll(live)];
  return left;
}

/* `tree` is a tournament over `count` positions: each node holds the lower of its two children. */
static void set_candidate(uint64_t *tree, size_t count, uint32_t at, uint32_t rank) {
  size_t node = count + at;
  tree[node] = (uint64_t)rank << 32 | at;
  for (; node > 1; node /= 2) {
    tree[node / 2] = tree[node] < tree[node ^ 1] ? tree[node] : tree[node ^ 1];
  }
}

static size_t merge_long(Bpe *bpe, uint32_t *ids, size_t count) {
  buffer_reserve(&bpe->tree, 2 * count * sizeof(uint64_t));
  buffer_reserve(&bpe->links, count * sizeof(Link));
  uint64_t *tree = memset(bpe->tree.data, 0xFF, 2 * count * sizeof *tree);
  Link *links = (void *)bpe->links.data;
  for (uint32_t at = 0; at < count; at++) {
    links[at] = (Link){at - 1, at + 1};
    if (at > 0) set_candidate(tree, count, at - 1, pairs_find(&bpe->ranks, ids[at - 1], ids[at]));
  }
  while (tree[1] >> 32 < PAIR_ABSENT) {
    uint32_t at = (uint32_t)tree[1], id = bpe->merged_by_rank[tree[1] >> 32];
    uint32_t previous = links[at].previous, gone = links[at].next, next = links[gone].next;
    ids[at] = id;
    links[at].next = next;
    if (next < count) links[next].previous = at;
    set_candidate(tree, count, gone, PAIR_ABSENT);
    set_candidate(tree, count, at,
                  next < count ? pairs_find(&bpe->ranks, id, ids[next]) : PAIR_ABSENT);
    if (at > 0) set_candidate(tree, count, previous, pairs_find(&bpe->ranks, ids[previous], id));
  }
  size_t left = 0;
  for (uint32_t at = 0; at < count; at = links[at].next) ids[left++] = ids[at];
  return left;
}

static void bpe_encode(Model *model, Text word, Ids *out, Fault *fault) {
  (void)fault;
  Bpe *bpe = (Bpe *)model;
  uint32_t whole = bpe->whole_words_first ? vocabulary_find(bpe->vocabulary, word) : NO_ID;
  if (whole != NO_ID) {
    ids_push(out, whole);
    return;
  }
  size_t start = out->count;
  append_characters(bpe, word, out);
  size_t count = out->count - start;
  if (count < 2) return;
  uint32_t *ids = out->items + start;
  out->count =
      start + (count <= SHORT_WORD ? merge_short(bpe, ids, count) : merge_long(bpe, ids, count));
}

static void bpe_free(Model *model) {
  Bpe *bpe = (Bpe *)model;
  free(bpe->ranks.slots);
  free(bpe->merged_by_rank);
  buffer_free(&bpe->spelling);
  buffer_free(&bpe->tree);
  buffer_free(&bpe->links);
  free(bpe);
}

static void table_characters(Bpe *bpe) {
  bool marked = bpe->prefix.size + bpe->suffix.size > 0;
  for (int32_t code = 0; code < TABLED_CHARACTERS; code++) {
    bpe->spelling.size = 0;
    unicode_append(&bpe->spelling, code);
    bpe->character_ids[code] =
        marked ? NO_ID : vocabulary_find(bpe->vocabulary, text_of(&bpe->spelling));
  }
}

Model *bpe_new(const TokenizerFile *file, const json_t *config, Fault *fault) {
  Bpe *bpe = xcalloc(1, sizeof *bpe);
  bpe->model = (Model){.encode = bpe_encode, .free = bpe_free};
  bpe->vocabulary = &file->vocabulary;
  if (!file->has_merges) fault_set(fault, "the BPE model has no \"merges\"");
  if (json_number_value(settings_get(config, "dropout")) != 0) {
    fault_unknown(fault, "BPE setting", "dropout");
  }
  Text unknown = settings_text(config, "unk_token", "", fault);
  bpe->unknown_id = unknown.size > 0 ? vocabulary_find(bpe->vocabulary, unknown) : NO_ID;
  bpe->fuse_unknown = settings_flag(config, "fuse_unk", false, fault);
  bpe->whole_words_first = settings_flag(config, "ignore_merges", false, fault);
  bpe->prefix = settings_text(config, "continuing_subword_prefix", "", fault);
  bpe->suffix = settings_text(config, "end_of_word_suffix", "", fault);
  byte_tokens_read(&bpe->byte_tokens, bpe->vocabulary, config, fault);
  table_characters(bpe);
  read_merges(bpe, file, fault);
  return &bpe->model;
}
