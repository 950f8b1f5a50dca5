/* WordPiece: the longest token that fits, again and again. A word that leaves a rest is unknown. */
#include <stdlib.h>

#include "tokenizer/model.h"

enum { DEFAULT_MAX_CHARACTERS = 100 };

typedef struct {
  Model model;
  const Vocabulary *vocabulary;
  uint32_t unknown_id;
  Text prefix; /* marks a token that continues a word */
  size_t max_characters;
  Buffer spelling;
} WordPiece;

static size_t character_count(Text text) {
  size_t count = 0;
  for (size_t at = 0; at < text.size; at += unicode_size(text.data[at])) count++;
  return count;
}

/* Appends the longest token at `start` and returns its size in the word, or 0. */
static size_t take_longest(WordPiece *wordpiece, Text word, size_t start, Ids *out) {
  Text token = word;
  size_t marked = start > 0 ? wordpiece->prefix.size : 0;
  if (start > 0) {
    wordpiece->spelling.size = 0;
    buffer_append(&wordpiece->spelling, wordpiece->prefix.data, marked);
    buffer_append(&wordpiece->spelling, word.data + start, word.size - start);
    token = text_of(&wordpiece->spelling);
  }
  for (; token.size > marked; unicode_previous(token.data, &token.size)) {
    uint32_t id = vocabulary_find(wordpiece->vocabulary, token);
    if (id == NO_ID) continue;
    ids_push(out, id);
    break;
  }
  return token.size - marked;
}

static void wordpiece_encode(Model *model, Text word, Ids *out, Fault *fault) {
  (void)fault;
  WordPiece *wordpiece = (WordPiece *)model;
  size_t count_before = out->count, at = 0;
  bool fits =
      word.size <= wordpiece->max_characters || character_count(word) <= wordpiece->max_characters;
  while (fits && at < word.size) {
    size_t taken = take_longest(wordpiece, word, at, out);
    fits = taken > 0;
    at += taken;
  }
  if (fits) return;
  out->count = count_before;
  ids_push(out, wordpiece->unknown_id);
}

static void wordpiece_free(Model *model) {
  buffer_free(&((WordPiece *)model)->spelling);
  free(model);
}

Model *wordpiece_new(const TokenizerFile *file, const json_t *config, Fault *fault) {
  WordPiece *wordpiece = xcalloc(1, sizeof *wordpiece);
  wordpiece->model = (Model){.encode = wordpiece_encode, .free = wordpiece_free};
  wordpiece->vocabulary = &file->vocabulary;
  wordpiece->prefix = settings_text(config, "continuing_subword_prefix", "##", fault);
  wordpiece->max_characters =
      settings_count(config, "max_input_chars_per_word", DEFAULT_MAX_CHARACTERS, fault);
  wordpiece->unknown_id =
      vocabulary_find(&file->vocabulary, settings_text(config, "unk_token", "[UNK]", fault));
  if (wordpiece->unknown_id == NO_ID) fault_set(fault, "\"unk_token\" is not in the vocabulary");
  return &wordpiece->model;
}
