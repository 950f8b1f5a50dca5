/* Turns what a request holds, in any protocol's shape, into the tokens that a model would see. */
#pragma once

#include <jansson.h>

#include "mock/options.h"
#include "mock/vocabulary.h"

typedef struct {
  Vocabulary *vocabulary;
  int image_tokens;
  Ids tokens;
  Buffer text;         /* with the chat template applied */
  size_t encoded_size; /* how much of `text` is in `tokens` */
  int tool_results;    /* since the user last spoke */
} Prompt;

void prompt_init(Prompt *prompt, Vocabulary *vocabulary, const MockOptions *options,
                 bool special_tokens);
/* Takes a string or a list of token ids. False for anything else. */
bool prompt_add_plain(Prompt *prompt, const json_t *value);
/* One message under the chat template; nothing when `content` is absent. */
void prompt_add_message(Prompt *prompt, const char *role, const json_t *content);
/* A list of messages, or a string as the user's only one, and then the opening of the reply.
 * False for anything else. */
bool prompt_add_chat(Prompt *prompt, const json_t *messages);
/* Stands for an image or a sound: `count` tokens that are equal for equal `identity`. */
void prompt_add_media(Prompt *prompt, uint64_t identity, size_t count);
void prompt_free(Prompt *prompt);
