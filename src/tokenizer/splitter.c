#include "tokenizer/splitter.h"

#include <stdlib.h>
#include <string.h>

#include "tokenizer/shortcuts.h"

static Stage *add_stage(Splitter *splitter, StageKind kind, Fault *fault) {
  if (splitter->count == MAX_STEPS) fault_set(fault, "it has over %d pre-tokenizers", MAX_STEPS);
  if (splitter->count <= MAX_STEPS) splitter->count++;
  Stage *stage = &splitter->stages[splitter->count - 1];
  pattern_free(stage->pattern);
  *stage = (Stage){.kind = kind};
  return stage;
}

static void mark_word_stage(Splitter *splitter) {
  if (splitter->word_stage == 0) splitter->word_stage = splitter->count;
}

static Stage *add_split(Splitter *splitter, Pattern *pattern, Behavior behavior, Fault *fault) {
  Stage *stage = add_stage(splitter, STAGE_SPLIT, fault);
  stage->pattern = pattern;
  stage->behavior = behavior;
  if (pattern && pattern_finds_words(pattern)) mark_word_stage(splitter);
  return stage;
}

static Behavior read_behavior(const json_t *config, Fault *fault) {
  static const char *const NAMES[] = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                      "Contiguous"};
  const char *name = settings_text(config, "behavior", "Isolated", fault).data;
  for (Behavior behavior = REMOVED; behavior <= CONTIGUOUS; behavior++) {
    if (strcmp(name, NAMES[behavior]) == 0) return behavior;
  }
  fault_unknown(fault, "split behavior", name);
  return ISOLATED;
}

static void add_prefix_space(Splitter *splitter, Fault *fault) {
  add_stage(splitter, STAGE_METASPACE, fault)->marker = TEXT(" ");
}

static void add_spelling(Splitter *splitter, Fault *fault) {
  if (splitter->spells_bytes) fault_set(fault, "it has more than one ByteLevel pre-tokenizer");
  splitter->spells_bytes = true;
  add_stage(splitter, STAGE_SPELL_BYTES, fault);
}

static void add_byte_level(Splitter *splitter, const json_t *config, Fault *fault) {
  if (settings_flag(config, "add_prefix_space", true, fault)) add_prefix_space(splitter, fault);
  if (settings_flag(config, "use_regex", true, fault)) {
    add_split(splitter, pattern_regex(TEXT(GPT2_WORDS), fault), ISOLATED, fault);
  }
  add_spelling(splitter, fault);
}

static void add_space_split(Splitter *splitter, Fault *fault) {
  add_split(splitter, pattern_class(unicode_is_space), REMOVED, fault);
  mark_word_stage(splitter);
}

/* Version 1.0 of Hugging Face's library keeps its old table for the behaviors that join pieces. */
static void add_punctuation(Splitter *splitter, Behavior behavior, Fault *fault) {
  bool joins = behavior != REMOVED && behavior != ISOLATED;
  CharClass *members = joins ? unicode_is_old_punctuation : unicode_is_punctuation;
  add_split(splitter, pattern_class(members), behavior, fault);
}

static Text add_marking(Splitter *splitter, const json_t *config, Fault *fault) {
  Stage *stage = add_stage(splitter, STAGE_METASPACE, fault);
  stage->pattern = pattern_literal(TEXT(" "));
  stage->marker = settings_character(config, "replacement", NULL, fault);
  stage->prepend = settings_prepend_scheme(config, fault);
  splitter->treats_first_apart |= stage->prepend == PREPEND_FIRST;
  return stage->marker;
}

static void add_metaspace(Splitter *splitter, const json_t *config, Fault *fault) {
  Text marker = add_marking(splitter, config, fault);
  if (!settings_flag(config, "split", true, fault)) return;
  add_split(splitter, pattern_literal(marker), MERGED_WITH_NEXT, fault);
  mark_word_stage(splitter);
}

static void add_pre_tokenizer(void *self, const char *type, const json_t *config, Fault *fault) {
  Splitter *splitter = self;
  if (!strcmp(type, "Split")) {
    Stage *stage =
        add_split(splitter, pattern_read(config, fault), read_behavior(config, fault), fault);
    stage->invert = settings_flag(config, "invert", false, fault);
  } else if (!strcmp(type, "ByteLevel")) {
    add_byte_level(splitter, config, fault);
  } else if (!strcmp(type, "Metaspace")) {
    add_metaspace(splitter, config, fault);
  } else if (!strcmp(type, "WhitespaceSplit")) {
    add_space_split(splitter, fault);
  } else if (!strcmp(type, "Whitespace")) {
    add_space_split(splitter, fault);
    add_split(splitter, pattern_class(unicode_is_word), CONTIGUOUS, fault);
  } else if (!strcmp(type, "BertPreTokenizer")) {
    add_space_split(splitter, fault);
    add_split(splitter, pattern_class(unicode_is_punctuation), ISOLATED, fault);
  } else if (!strcmp(type, "Punctuation")) {
    add_punctuation(splitter, read_behavior(config, fault), fault);
  } else if (!strcmp(type, "Digits")) {
    bool apart = settings_flag(config, "individual_digits", false, fault);
    add_split(splitter, pattern_class(unicode_is_number), apart ? ISOLATED : CONTIGUOUS, fault);
  } else if (!strcmp(type, "CharDelimiterSplit")) {
    Text delimiter = settings_character(config, "delimiter", NULL, fault);
    add_split(splitter, pattern_literal(delimiter), REMOVED, fault);
  } else {
    fault_unknown(fault, "pre-tokenizer", type);
  }
}

/* Format 2 moves the rewriting out of the pre-tokenizers, to a component that runs before them. */
static void add_piece_normalizer(void *self, const char *type, const json_t *config, Fault *fault) {
  Splitter *splitter = self;
  if (!strcmp(type, "PrefixSpace")) {
    add_prefix_space(splitter, fault);
  } else if (!strcmp(type, "Metaspace")) {
    const char *spaces = settings_text(config, "whitespace_match", "only_space", fault).data;
    if (!strcmp(spaces, "any_unicode")) {
      if (settings_prepend_scheme(config, fault) != PREPEND_ALWAYS) {
        fault_unknown(fault, "Metaspace setting", "any_unicode without prepend: always");
      }
      add_space_split(splitter, fault);
    } else if (strcmp(spaces, "only_space") != 0) {
      fault_unknown(fault, "whitespace match", spaces);
    }
    add_marking(splitter, config, fault);
  } else {
    fault_unknown(fault, "piece normalizer", type);
  }
}

void splitter_read(Splitter *splitter, const json_t *file, Fault *fault) {
  settings_each(settings_get(file, "piece_normalizer"), "piece_normalizers", add_piece_normalizer,
                splitter, fault);
  settings_each(settings_get(file, "pre_tokenizer"), "pretokenizers", add_pre_tokenizer, splitter,
                fault);
  if (settings_flag(settings_get(file, "model"), "byte_level", false, fault)) {
    add_spelling(splitter, fault);
  }
}

void splitter_add_word_cuts(Splitter *splitter, const bool joins_marker[256], Fault *fault) {
  Stage *stage = add_stage(splitter, STAGE_WORDS, fault);
  stage->pattern = pattern_literal(TEXT(WORD_MARKER));
  stage->joins_marker = joins_marker;
  mark_word_stage(splitter);
}

/* Adds a match, or the stretch between two, as the stage's behavior says. */
static inline void add_part(Stage *stage, Span part, bool delimiter, bool *after_delimiter) {
  bool joins = false, previous = *after_delimiter;
  *after_delimiter = delimiter;
  switch (stage->behavior) {
  case REMOVED:
    if (delimiter) return;
    break;
  case ISOLATED: break;
  case MERGED_WITH_PREVIOUS: joins = delimiter && !previous; break;
  case MERGED_WITH_NEXT: joins = !delimiter && previous; break;
  case CONTIGUOUS: joins = delimiter == previous; break;
  }
  if (joins && stage->pieces.count > 0) {
    stage->pieces.items[stage->pieces.count - 1].end = part.end;
  } else {
    spans_push(&stage->pieces, part.start, part.end);
  }
}

static bool covers(const Spans *matches, size_t size) {
  size_t covered = 0;
  for (size_t i = 0; i < matches->count; i++) {
    covered += matches->items[i].end - matches->items[i].start;
  }
  return covered == size;
}

static const Spans *split(Stage *stage, Text text, Fault *fault) {
  const Spans *matches = pattern_find(stage->pattern, text, fault);
  if (stage->behavior == ISOLATED && covers(matches, text.size)) return matches;
  bool after_delimiter = false;
  size_t at = 0;
  for (size_t i = 0; i < matches->count; i++) {
    Span match = matches->items[i];
    if (at < match.start) add_part(stage, (Span){at, match.start}, stage->invert, &after_delimiter);
    add_part(stage, match, !stage->invert, &after_delimiter);
    at = match.end;
  }
  if (at < text.size) add_part(stage, (Span){at, text.size}, stage->invert, &after_delimiter);
  return &stage->pieces;
}

static const Spans *cut_words(Stage *stage, Text text, Fault *fault) {
  const Spans *markers = pattern_find(stage->pattern, text, fault);
  size_t start = 0;
  for (size_t i = 0; i < markers->count; i++) {
    size_t cut = markers->items[i].start;
    if (cut == 0 || stage->joins_marker[(uint8_t)text.data[cut - 1]]) continue;
    spans_push(&stage->pieces, start, cut);
    start = cut;
  }
  spans_push(&stage->pieces, start, text.size);
  return &stage->pieces;
}

static void mark_spaces(Stage *stage, Text text, bool first, Fault *fault) {
  bool wanted = stage->prepend == PREPEND_ALWAYS || (stage->prepend == PREPEND_FIRST && first);
  if (wanted && text.data[0] != ' ' && !text_starts_with(text, stage->marker)) {
    buffer_append(&stage->rewritten, stage->marker.data, stage->marker.size);
  }
  if (stage->pattern) {
    pattern_replace(stage->pattern, text, stage->marker, &stage->rewritten, fault);
  } else {
    buffer_append(&stage->rewritten, text.data, text.size);
  }
}

const Spans *splitter_apply(Stage *stage, Text *text, bool first, Fault *fault) {
  stage->pieces.count = 0;
  stage->rewritten.size = 0;
  switch (stage->kind) {
  case STAGE_SPLIT: return split(stage, *text, fault);
  case STAGE_WORDS: return cut_words(stage, *text, fault);
  case STAGE_METASPACE: mark_spaces(stage, *text, first, fault); break;
  case STAGE_SPELL_BYTES: unicode_spell_bytes(&stage->rewritten, *text); break;
  }
  *text = text_of(&stage->rewritten);
  spans_push(&stage->pieces, 0, text->size);
  return &stage->pieces;
}

void splitter_free(Splitter *splitter) {
  for (size_t i = 0; i < splitter->count; i++) {
    pattern_free(splitter->stages[i].pattern);
    buffer_free(&splitter->stages[i].rewritten);
    free(splitter->stages[i].pieces.items);
  }
}
