/* The Unigram model: of all ways to spell a word in tokens, the one with the highest score. */
#include <stdlib.h>

#include "tokenizer/model.h"

/* How far below the worst token an unknown character scores, as in SentencePiece. */
static const double UNKNOWN_PENALTY = 10;

/* The best way found to spell the word up to some byte. */
typedef struct {
  double score;
  uint32_t id;
  size_t start; /* of its last token */
} Path;

typedef struct {
  Model model;
  const Vocabulary *vocabulary;
  const double *scores;
  double unknown_score;
  uint32_t unknown_id;
  ByteTokens byte_tokens;
  uint32_t longest[256]; /* the size of the longest token, by its first byte */
  Buffer paths;
  Spans tokens;
} Unigram;

static void offer(Path *paths, size_t start, size_t end, uint32_t id, double score) {
  score += paths[start].score;
  if (paths[end].id == NO_ID || score > paths[end].score) paths[end] = (Path){score, id, start};
}

static bool extend_paths(const Unigram *unigram, Text word, size_t start, Path *paths) {
  size_t first_end = start + unicode_size(word.data[start]);
  size_t limit = start + unigram->longest[(uint8_t)word.data[start]];
  bool known = false;
  for (size_t end = start; end < word.size && end < limit;) {
    end += unicode_size(word.data[end]);
    uint32_t id = vocabulary_find(unigram->vocabulary, text_slice(word, start, end));
    if (id == NO_ID) continue;
    offer(paths, start, end, id, unigram->scores[id]);
    known |= end == first_end;
  }
  if (!known) offer(paths, start, first_end, unigram->unknown_id, unigram->unknown_score);
  return known || unigram->unknown_id != NO_ID;
}

/* The tokens of the best path, last first. Unknown characters in a row make one token. */
static void trace_back(Unigram *unigram, const Path *paths, size_t end) {
  unigram->tokens.count = 0;
  while (end > 0) {
    size_t start = paths[end].start;
    bool unknown = paths[end].id == unigram->unknown_id;
    while (unknown && start > 0 && paths[start].id == unigram->unknown_id) {
      start = paths[start].start;
    }
    spans_push(&unigram->tokens, start, end);
    end = start;
  }
}

static void unigram_encode(Model *model, Text word, Ids *out, Fault *fault) {
  Unigram *unigram = (Unigram *)model;
  buffer_reserve(&unigram->paths, (word.size + 1) * sizeof(Path));
  Path *paths = (void *)unigram->paths.data;
  for (size_t at = 0; at <= word.size; at++) paths[at] = (Path){.id = NO_ID};
  for (size_t at = 0; at < word.size; at += unicode_size(word.data[at])) {
    if (extend_paths(unigram, word, at, paths)) continue;
    fault_set(fault, "a character is not in the vocabulary, which has no \"unk_id\"");
    return;
  }
  trace_back(unigram, paths, word.size);
  for (size_t i = unigram->tokens.count; i-- > 0;) {
    Span span = unigram->tokens.items[i];
    Text token = text_slice(word, span.start, span.end);
    uint32_t id = paths[span.end].id;
    if (id == unigram->unknown_id) id = vocabulary_find(unigram->vocabulary, token);
    if (id == NO_ID && byte_tokens_spell(&unigram->byte_tokens, token, out)) continue;
    ids_push(out, id == NO_ID ? unigram->unknown_id : id);
  }
}

static void unigram_free(Model *model) {
  Unigram *unigram = (Unigram *)model;
  buffer_free(&unigram->paths);
  free(unigram->tokens.items);
  free(unigram);
}

Model *unigram_new(const TokenizerFile *file, const json_t *config, Fault *fault) {
  size_t count = file->scores.size / sizeof(double);
  size_t unknown_id = settings_count(config, "unk_id", NO_ID, fault);
  if (count == 0) fault_set(fault, "a Unigram \"vocab\" must be a list of [token, score]");
  if (unknown_id != NO_ID && unknown_id >= count) {
    fault_set(fault, "\"unk_id\" is not in the vocabulary");
  }
  if (fault->failed) return NULL;
  Unigram *unigram = xcalloc(1, sizeof *unigram);
  unigram->model = (Model){.encode = unigram_encode, .free = unigram_free};
  unigram->vocabulary = &file->vocabulary;
  unigram->scores = (const void *)file->scores.data;
  unigram->unknown_id = (uint32_t)unknown_id;
  double lowest = unigram->scores[0];
  for (size_t id = 1; id < count; id++) {
    if (unigram->scores[id] < lowest) lowest = unigram->scores[id];
  }
  unigram->unknown_score = lowest - UNKNOWN_PENALTY;
  for (size_t entry = 0; entry < file->vocabulary.count; entry++) {
    Text token = vocabulary_text(&file->vocabulary, entry);
    uint32_t *longest = &unigram->longest[token.size > 0 ? (uint8_t)token.data[0] : 0];
    if (token.size > *longest) *longest = (uint32_t)token.size;
  }
  byte_tokens_read(&unigram->byte_tokens, &file->vocabulary, config, fault);
  return &unigram->model;
}
