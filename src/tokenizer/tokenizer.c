/* Running a tokenizer. Throughout, `first` says that a text starts the input. */
#include "tokenizer/pipeline.h"

/* The limit keeps positions inside a word within 32 bits. */
enum { MAX_TEXT_BYTES = 1 << 28, PREFETCH_DISTANCE = 8 };

static void encode_from_stage(Tokenizer *tokenizer, size_t stage, Text text, bool first);

static void encode_new_word(Tokenizer *tokenizer, Text word) {
  size_t start = tokenizer->ids.count;
  encode_from_stage(tokenizer, tokenizer->splitter.word_stage, word, false);
  if (tokenizer->fault.failed) return;
  cache_store(&tokenizer->cache, word, tokenizer->ids.items + start, tokenizer->ids.count - start);
}

static void encode_words(Tokenizer *tokenizer, Text text, const Span *words, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (i + PREFETCH_DISTANCE < count) {
      Span ahead = words[i + PREFETCH_DISTANCE];
      cache_prefetch(&tokenizer->cache, text_slice(text, ahead.start, ahead.end));
    }
    Text word = text_slice(text, words[i].start, words[i].end);
    if (!cache_recall(&tokenizer->cache, word, &tokenizer->ids)) encode_new_word(tokenizer, word);
  }
}

static void encode_from_stage(Tokenizer *tokenizer, size_t stage, Text text, bool first) {
  Splitter *splitter = &tokenizer->splitter;
  if (text.size == 0 || tokenizer->fault.failed) return;
  if (stage == splitter->count) {
    tokenizer->model->encode(tokenizer->model, text, &tokenizer->ids, &tokenizer->fault);
    return;
  }
  const Spans *pieces = splitter_apply(&splitter->stages[stage], &text, first, &tokenizer->fault);
  for (size_t i = 0; i < pieces->count; i++) {
    Span piece = pieces->items[i];
    bool opens = first && piece.start == 0;
    /* The first word may be encoded in a way of its own, so it bypasses the cache. */
    if (stage + 1 == splitter->word_stage && !opens) {
      encode_words(tokenizer, text, pieces->items + i, pieces->count - i);
      return;
    }
    encode_from_stage(tokenizer, stage + 1, text_slice(text, piece.start, piece.end), opens);
  }
}

typedef void TextEncoder(Tokenizer *tokenizer, Text text, bool first);

/* Emits the added tokens of `set`, and hands what lies between them to `encode`. */
static void encode_around(Tokenizer *tokenizer, const AddedSet *set, Text text, bool first,
                          TextEncoder *encode) {
  size_t at = 0;
  Span covered;
  for (uint32_t id; (id = added_find(set, text, at, &covered)) != NO_ID; at = covered.end) {
    encode(tokenizer, text_slice(text, at, covered.start), first && at == 0);
    ids_push(&tokenizer->ids, id);
  }
  encode(tokenizer, text_slice(text, at, text.size), first && at == 0);
}

static void encode_normalized(Tokenizer *tokenizer, Text text, bool first) {
  encode_from_stage(tokenizer, 0, text, first);
}

static void encode_raw(Tokenizer *tokenizer, Text text, bool first) {
  text = normalizer_apply(tokenizer->normalizer, text, &first, &tokenizer->fault);
  encode_around(tokenizer, &tokenizer->added_normalized, text, first, encode_normalized);
}

const uint32_t *bl_tokenizer_encode(Tokenizer *tokenizer, const char *text, size_t size,
                                    size_t *count) {
  tokenizer->fault.failed = false;
  tokenizer->input.size = tokenizer->ids.count = *count = 0;
  if (size > MAX_TEXT_BYTES) {
    fault_set(&tokenizer->fault, "the text is over 256 MiB");
    return NULL;
  }
  ids_reserve(&tokenizer->ids, 1);
  unicode_append_repaired(&tokenizer->input, text, size);
  encode_around(tokenizer, &tokenizer->added_raw, text_of(&tokenizer->input),
                tokenizer->splitter.treats_first_apart, encode_raw);
  *count = tokenizer->ids.count;
  return tokenizer->fault.failed ? NULL : tokenizer->ids.items;
}

static Text token_text(const Tokenizer *tokenizer, size_t entry) {
  const Vocabulary *vocabulary = &tokenizer->file.vocabulary;
  if (entry < vocabulary->count) return vocabulary_text(vocabulary, entry);
  Span span = tokenizer->added_spans.items[entry - vocabulary->count];
  return (Text){tokenizer->added_decoded.data + span.start, span.end - span.start};
}

const char *bl_tokenizer_decode(Tokenizer *tokenizer, const uint32_t *ids, size_t count,
                                bool skip_special, size_t *size) {
  tokenizer->fault.failed = false;
  for (size_t i = 0; i < count; i++) {
    if (ids[i] >= tokenizer->size) continue;
    TokenInfo token = tokenizer->tokens[ids[i]];
    if (token.entry_number == 0 || (skip_special && token.special)) continue;
    decoder_add(tokenizer->decoder, token_text(tokenizer, token.entry_number - 1));
  }
  Text text = decoder_finish(tokenizer->decoder, &tokenizer->fault);
  *size = text.size;
  return tokenizer->fault.failed ? NULL : text.data;
}

const char *bl_tokenizer_error(const Tokenizer *tokenizer) {
  return tokenizer->fault.message;
}

uint32_t bl_tokenizer_size(const Tokenizer *tokenizer) {
  return tokenizer->size;
}

int bl_tokenizer_framing_count(const Tokenizer *tokenizer) {
  return tokenizer->framing_count;
}
