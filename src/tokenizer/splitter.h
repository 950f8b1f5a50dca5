/* The "pre_tokenizer" of a tokenizer file, as a list of stages. Each takes one piece of text and
 * gives the pieces that the next stage takes; the model takes those of the last. */
#pragma once

#include "tokenizer/pattern.h"

typedef enum { STAGE_SPLIT, STAGE_METASPACE, STAGE_SPELL_BYTES, STAGE_WORDS } StageKind;
typedef enum { REMOVED, ISOLATED, MERGED_WITH_PREVIOUS, MERGED_WITH_NEXT, CONTIGUOUS } Behavior;

typedef struct {
  StageKind kind;
  Pattern *pattern;
  Behavior behavior;
  bool invert;
  Text marker; /* what stands for a space */
  PrependScheme prepend;
  const bool *joins_marker;
  Buffer rewritten;
  Spans pieces;
} Stage;

/* Starts zeroed. */
typedef struct {
  Stage stages[MAX_STEPS + 1]; /* the last takes what is over the limit */
  size_t count;
  size_t word_stage; /* how many stages it takes until pieces are about as small as words */
  bool spells_bytes, treats_first_apart;
} Splitter;

/* `file` must outlive the splitter. */
void splitter_read(Splitter *splitter, const json_t *file, Fault *fault);

/* For a model that would get whole texts: cuts before each ▁ unless `joins_marker`, which must
 * outlive the splitter, is true for the byte before it. */
void splitter_add_word_cuts(Splitter *splitter, const bool joins_marker[256], Fault *fault);

/* The pieces of `*text`, which the stage may replace; some may be empty. Both last until the
 * stage's next call. `first` says that the text starts the input. */
const Spans *splitter_apply(Stage *stage, Text *text, bool first, Fault *fault);

void splitter_free(Splitter *splitter);
