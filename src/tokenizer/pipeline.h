/* The parts of a tokenizer, shared by the code that loads it and the code that runs it. */
#pragma once

#include "tokenizer/added.h"
#include "tokenizer/cache.h"
#include "tokenizer/decoder.h"
#include "tokenizer/model.h"
#include "tokenizer/normalizer.h"
#include "tokenizer/splitter.h"
#include "tokenizer/tokenizer.h"

typedef struct {
  uint32_t entry_number : 31; /* in the vocabulary and then in `added_texts`, from 1; 0 for none */
  uint32_t special : 1;
} TokenInfo;

/* In the order that a text passes through them. */
struct Tokenizer {
  TokenizerFile file;
  AddedSet added_raw;
  Normalizer *normalizer;
  AddedSet added_normalized;
  Splitter splitter;
  Cache cache; /* from the pieces of the splitter's word stage to their ids */
  Model *model;
  Decoder *decoder;

  Vocabulary added_texts;
  Buffer added_decoded; /* what the decoder gets for each of `added_texts` */
  Spans added_spans;    /* in `added_decoded` */
  TokenInfo *tokens;    /* by id */
  uint32_t size;
  int framing_count;

  Buffer input;
  Ids ids;
  Fault fault;
};
