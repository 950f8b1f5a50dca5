#include "tokenizer/decoder.h"

#include <stdlib.h>
#include <string.h>

#include "tokenizer/pattern.h"

/* Each step rewrites a list of tokens, which lie one after the other. */
typedef struct {
  Buffer bytes;
  Spans spans;
} Tokens;

typedef struct Step Step;

/* Appends what one token becomes. */
typedef void TokenRule(Step *step, const Tokens *tokens, size_t index, Buffer *out, Fault *fault);

struct Step {
  TokenRule *rule; /* NULL for ByteFallback, which works on runs of tokens */
  bool fuses;      /* the result is one token */
  Pattern *pattern;
  Text text;
  size_t start, stop;
  bool strips_first, cleans_up;
  Buffer scratch;
};

struct Decoder {
  Step steps[MAX_STEPS];
  size_t count;
  Tokens lists[2];
};

static Text token_at(const Tokens *tokens, size_t index) {
  Span span = tokens->spans.items[index];
  return (Text){tokens->bytes.data + span.start, span.end - span.start};
}

static void append(Buffer *out, Text text) {
  buffer_append(out, text.data, text.size);
}

static void keep(Step *step, const Tokens *tokens, size_t index, Buffer *out, Fault *fault) {
  (void)fault;
  if (index > 0 && step->text.size > 0) append(out, step->text);
  append(out, token_at(tokens, index));
}

static void unspell(Step *step, const Tokens *tokens, size_t index, Buffer *out, Fault *fault) {
  (void)fault;
  if (index == 0) step->scratch.size = 0;
  Text token = token_at(tokens, index);
  if (!unicode_unspell_bytes(&step->scratch, token)) append(&step->scratch, token);
  if (index + 1 == tokens->spans.count) {
    unicode_append_repaired(out, step->scratch.data, step->scratch.size);
  }
}

static void replace(Step *step, const Tokens *tokens, size_t index, Buffer *out, Fault *fault) {
  Text replacement = step->strips_first && index == 0 ? TEXT("") : step->text;
  pattern_replace(step->pattern, token_at(tokens, index), replacement, out, fault);
}

static void end_words(Step *step, const Tokens *tokens, size_t index, Buffer *out, Fault *fault) {
  Text replacement = index + 1 == tokens->spans.count ? TEXT("") : TEXT(" ");
  pattern_replace(step->pattern, token_at(tokens, index), replacement, out, fault);
}

static void strip(Step *step, const Tokens *tokens, size_t index, Buffer *out, Fault *fault) {
  (void)fault;
  Text token = token_at(tokens, index), mark = step->text;
  for (size_t i = 0; i < step->start && text_starts_with(token, mark); i++) {
    token = text_slice(token, mark.size, token.size);
  }
  for (size_t i = 0; i < step->stop && token.size >= mark.size; i++) {
    if (!text_starts_with(text_slice(token, token.size - mark.size, token.size), mark)) break;
    token.size -= mark.size;
  }
  append(out, token);
}

static bool hugs_previous_word(Text token) {
  static const char *const UNSPACED[] = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
  for (size_t i = 0; i < sizeof UNSPACED / sizeof *UNSPACED; i++) {
    if (text_starts_with(token, (Text){UNSPACED[i], strlen(UNSPACED[i])})) return true;
  }
  return false;
}

static void join_pieces(Step *step, const Tokens *tokens, size_t index, Buffer *out, Fault *fault) {
  (void)fault;
  Text token = token_at(tokens, index);
  if (index > 0 && text_starts_with(token, step->text)) {
    token = text_slice(token, step->text.size, token.size);
  } else if (index > 0 && !(step->cleans_up && hugs_previous_word(token))) {
    append(out, TEXT(" "));
  }
  append(out, token);
}

static void add_component(void *self, const char *type, const json_t *config, Fault *fault) {
  Decoder *decoder = self;
  if (decoder->count == MAX_STEPS) {
    fault_set(fault, "it has over %d decoders", MAX_STEPS);
    return;
  }
  Step *step = &decoder->steps[decoder->count++];
  if (!strcmp(type, "ByteLevel")) {
    *step = (Step){.rule = unspell, .fuses = true};
  } else if (!strcmp(type, "Fuse")) {
    *step = (Step){.rule = keep, .fuses = true};
  } else if (!strcmp(type, "Replace")) {
    *step = (Step){.rule = replace, .pattern = pattern_read(config, fault)};
    step->text = settings_text(config, "content", NULL, fault);
  } else if (!strcmp(type, "Metaspace")) {
    *step = (Step){.rule = replace, .text = TEXT(" ")};
    step->pattern = pattern_literal(settings_character(config, "replacement", NULL, fault));
    step->strips_first = settings_prepend_scheme(config, fault) != PREPEND_NEVER;
  } else if (!strcmp(type, "Strip")) {
    *step = (Step){.rule = strip, .text = settings_character(config, "content", " ", fault)};
    step->start = settings_count(config, "start", 0, fault);
    step->stop = settings_count(config, "stop", 0, fault);
  } else if (!strcmp(type, "WordPiece")) {
    *step = (Step){.rule = join_pieces, .text = settings_text(config, "prefix", "##", fault)};
    step->cleans_up = settings_flag(config, "cleanup", true, fault);
  } else if (!strcmp(type, "BPEDecoder")) {
    step->rule = end_words;
    step->pattern = pattern_literal(settings_text(config, "suffix", "</w>", fault));
  } else if (strcmp(type, "ByteFallback") != 0) {
    fault_unknown(fault, "decoder", type);
  }
}

Decoder *decoder_new(const json_t *config, Fault *fault) {
  Decoder *decoder = xcalloc(1, sizeof *decoder);
  settings_each(config, "decoders", add_component, decoder, fault);
  if (!config) decoder->steps[decoder->count++] = (Step){.rule = keep, .text = TEXT(" ")};
  return decoder;
}

bool decoder_takes_spelled_bytes(const Decoder *decoder) {
  return decoder->steps[0].rule == unspell;
}

/* Makes a token of the bytes that were appended since the last one. */
static void close_token(Tokens *tokens) {
  Spans *spans = &tokens->spans;
  spans_push(spans, spans->count ? spans->items[spans->count - 1].end : 0, tokens->bytes.size);
}

void decoder_add(Decoder *decoder, Text token) {
  append(&decoder->lists[0].bytes, token);
  close_token(&decoder->lists[0]);
}

/* The byte that a token such as <0x0A> stands for, or -1. */
static int spelled_byte(Text token) {
  if (token.size != 6 || !text_starts_with(token, TEXT("<0x")) || token.data[5] != '>') return -1;
  if (strspn(token.data + 3, "0123456789abcdefABCDEF") != 2) return -1;
  return (int)strtol(token.data + 3, NULL, 16);
}

static void flush_bytes(Buffer *bytes, Tokens *out) {
  if (bytes->size == 0) return;
  if (unicode_valid_prefix(bytes->data, bytes->size) == bytes->size) {
    buffer_append(&out->bytes, bytes->data, bytes->size);
  } else {
    for (size_t i = 0; i < bytes->size; i++) unicode_append(&out->bytes, REPLACEMENT_CHARACTER);
  }
  close_token(out);
  bytes->size = 0;
}

static void gather_bytes(Step *step, const Tokens *tokens, Tokens *out) {
  for (size_t i = 0; i < tokens->spans.count; i++) {
    int byte = spelled_byte(token_at(tokens, i));
    if (byte >= 0) {
      buffer_append(&step->scratch, &(uint8_t){(uint8_t)byte}, 1);
      continue;
    }
    flush_bytes(&step->scratch, out);
    append(&out->bytes, token_at(tokens, i));
    close_token(out);
  }
  flush_bytes(&step->scratch, out);
}

static void apply_step(Step *step, const Tokens *tokens, Tokens *out, Fault *fault) {
  if (!step->rule) {
    gather_bytes(step, tokens, out);
    return;
  }
  for (size_t i = 0; i < tokens->spans.count && !fault->failed; i++) {
    step->rule(step, tokens, i, &out->bytes, fault);
    if (!step->fuses || i + 1 == tokens->spans.count) close_token(out);
  }
}

static void clear(Tokens *tokens) {
  tokens->bytes.size = tokens->spans.count = 0;
}

Text decoder_finish(Decoder *decoder, Fault *fault) {
  Text text = text_of(&decoder->lists[0].bytes);
  size_t original_size = text.size;
  for (size_t i = 0; i < decoder->count && !fault->failed; i++) {
    Tokens *out = &decoder->lists[(i + 1) % 2];
    clear(out);
    apply_step(&decoder->steps[i], &decoder->lists[i % 2], out, fault);
    text = text_of(&out->bytes);
    fault_unless_bounded(fault, original_size, text.size);
  }
  clear(&decoder->lists[0]);
  return text;
}

void decoder_free(Decoder *decoder) {
  if (!decoder) return;
  for (size_t i = 0; i < decoder->count; i++) {
    pattern_free(decoder->steps[i].pattern);
    buffer_free(&decoder->steps[i].scratch);
  }
  for (size_t i = 0; i < 2; i++) {
    buffer_free(&decoder->lists[i].bytes);
    free(decoder->lists[i].spans.items);
  }
  free(decoder);
}
