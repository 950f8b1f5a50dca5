/* A tokenizer.json, read but not yet understood. */
#pragma once

#include "tokenizer/settings.h"
#include "tokenizer/vocabulary.h"

enum { MAX_FILE_BYTES = 1 << 30 };

typedef struct {
  json_t *settings; /* the whole file but for the model's "vocab" and "merges" */
  Vocabulary vocabulary;
  Buffer scores; /* a double for each id, if the vocabulary is a list of scored pieces */
  bool has_merges;
  Buffer merge_bytes; /* the halves of all merges, one after the other */
  Ids merge_ends;     /* where each half ends */
} TokenizerFile;

/* `file` starts zeroed, and needs freeing even after a fault. `json` may be any bytes. */
bool file_read(TokenizerFile *file, Text json, Fault *fault);
void file_drop_merges(TokenizerFile *file);
void file_free(TokenizerFile *file);
