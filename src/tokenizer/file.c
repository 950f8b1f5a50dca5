#include "tokenizer/file.h"

#include <stdlib.h>
#include <string.h>

#include "tokenizer/pairs.h"
#include "tokenizer/scanner.h"

static void read_numbered_tokens(TokenizerFile *file, Scanner *scanner, Buffer *token) {
  for (size_t i = 0; scanner_next(scanner, '{', i); i++) {
    uint32_t id;
    token->size = 0;
    if (!scanner_key(scanner, token) || !scanner_whole_number(scanner, PAIR_KEY_LIMIT, &id)) return;
    vocabulary_set(&file->vocabulary, (Text){token->data, token->size}, id);
  }
}

static void read_scored_tokens(TokenizerFile *file, Scanner *scanner, Buffer *token) {
  for (uint32_t id = 0; scanner_next(scanner, '[', id); id++) {
    double score;
    token->size = 0;
    if (id == PAIR_KEY_LIMIT) fault_set(scanner->fault, "it has over %u tokens", id);
    if (!scanner_expect(scanner, '[') || !scanner_string(scanner, token) ||
        !scanner_expect(scanner, ',') || !scanner_real_number(scanner, &score) ||
        !scanner_expect(scanner, ']')) {
      return;
    }
    vocabulary_set(&file->vocabulary, (Text){token->data, token->size}, id);
    buffer_append(&file->scores, &score, sizeof score);
  }
}

static void read_vocabulary(TokenizerFile *file, Scanner *scanner) {
  if (file->vocabulary.count > 0) fault_set(scanner->fault, "the model has \"vocab\" twice");
  Buffer token = {0};
  if (scanner_peek(scanner) == '[') {
    read_scored_tokens(file, scanner, &token);
  } else {
    read_numbered_tokens(file, scanner, &token);
  }
  buffer_free(&token);
}

static bool read_half(TokenizerFile *file, Scanner *scanner) {
  if (!scanner_string(scanner, &file->merge_bytes)) return false;
  ids_push(&file->merge_ends, (uint32_t)file->merge_bytes.size);
  return true;
}

/* Older files write a merge as "left right". */
static bool read_spaced_merge(TokenizerFile *file, Scanner *scanner) {
  Buffer *bytes = &file->merge_bytes;
  size_t start = bytes->size;
  if (!scanner_string(scanner, bytes)) return false;
  char *space = memchr(bytes->data + start, ' ', bytes->size - start);
  if (!space) return scanner_fail(scanner, "a merge of two tokens with a space between them");
  size_t middle = (size_t)(space - bytes->data);
  memmove(space, space + 1, --bytes->size - middle);
  ids_push(&file->merge_ends, (uint32_t)middle);
  ids_push(&file->merge_ends, (uint32_t)bytes->size);
  return true;
}

static bool read_merge(TokenizerFile *file, Scanner *scanner) {
  if (scanner_peek(scanner) != '[') return read_spaced_merge(file, scanner);
  return scanner_expect(scanner, '[') && read_half(file, scanner) && scanner_expect(scanner, ',') &&
         read_half(file, scanner) && scanner_expect(scanner, ']');
}

static void read_merges(TokenizerFile *file, Scanner *scanner) {
  if (file->has_merges) fault_set(scanner->fault, "the model has \"merges\" twice");
  file->has_merges = true;
  for (size_t i = 0; scanner_next(scanner, '[', i) && read_merge(file, scanner); i++) {
    if (i == PAIR_ABSENT) fault_set(scanner->fault, "it has over %zu merges", i);
  }
}

static json_t *read_object(TokenizerFile *file, Scanner *scanner, bool is_model) {
  json_t *object = json_object();
  Buffer key = {0};
  for (size_t i = 0; scanner_next(scanner, '{', i); i++) {
    key.size = 0;
    if (!scanner_key(scanner, &key)) break;
    const char *name = text_of(&key).data;
    if (is_model && strcmp(name, "vocab") == 0) {
      read_vocabulary(file, scanner);
    } else if (is_model && strcmp(name, "merges") == 0) {
      read_merges(file, scanner);
    } else if (!is_model && strcmp(name, "model") == 0 && scanner_peek(scanner) == '{') {
      json_object_set_new(object, name, read_object(file, scanner, true));
    } else {
      json_object_set_new(object, name, scanner_tree(scanner));
    }
  }
  buffer_free(&key);
  return object;
}

bool file_read(TokenizerFile *file, Text json, Fault *fault) {
  if (json.size > MAX_FILE_BYTES) return fault_set(fault, "the file is over 1 GiB");
  if (json.size == 0) return fault_set(fault, "the file is empty");
  Scanner scanner = {json, unicode_valid_prefix(json.data, json.size), fault};
  if (scanner.at < json.size) return scanner_fail(&scanner, "UTF-8 text");
  scanner.at = 0;
  file->settings = read_object(file, &scanner, false);
  scanner_peek(&scanner);
  if (scanner.at < json.size) scanner_fail(&scanner, "the end of the file");
  if (!json_is_object(settings_get(file->settings, "model")) || file->vocabulary.count == 0) {
    fault_set(fault, "it has no \"model\" with a \"vocab\", so it is not a tokenizer.json");
  }
  return !fault->failed;
}

void file_drop_merges(TokenizerFile *file) {
  buffer_free(&file->merge_bytes);
  free(file->merge_ends.items);
  file->merge_ends = (Ids){0};
}

void file_free(TokenizerFile *file) {
  json_decref(file->settings);
  vocabulary_free(&file->vocabulary);
  buffer_free(&file->scores);
  file_drop_merges(file);
}
