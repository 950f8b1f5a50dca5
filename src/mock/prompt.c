#include "mock/prompt.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/rng.h"

void prompt_init(Prompt *prompt, Vocabulary *vocabulary, const MockOptions *options,
                 bool special_tokens) {
  *prompt = (Prompt){.vocabulary = vocabulary, .image_tokens = options->image_tokens};
  buffer_append_text(&prompt->text, "");
  if (options->bos && special_tokens) ids_push(&prompt->tokens, BOS_ID);
}

static void encode_rest(Prompt *prompt) {
  vocabulary_encode(prompt->vocabulary, prompt->text.data + prompt->encoded_size,
                    prompt->text.size - prompt->encoded_size, &prompt->tokens);
  prompt->encoded_size = prompt->text.size;
}

static void add_string(Prompt *prompt, const json_t *string) {
  buffer_append(&prompt->text, json_string_value(string), json_string_length(string));
}

bool prompt_add_plain(Prompt *prompt, const json_t *value) {
  if (json_is_string(value)) {
    add_string(prompt, value);
    encode_rest(prompt);
    return true;
  }
  if (prompt->tokens.count == 1 && prompt->text.size == 0)
    prompt->tokens.count = 0; /* Ids get no BOS. */
  for (size_t i = 0; i < json_array_size(value); i++) {
    const json_t *id = json_array_get(value, i);
    if (!json_is_integer(id) || json_integer_value(id) < 0 || json_integer_value(id) > INT32_MAX)
      return false;
    ids_push(&prompt->tokens, (uint32_t)json_integer_value(id));
  }
  return json_is_array(value);
}

void prompt_add_media(Prompt *prompt, uint64_t identity, size_t count) {
  encode_rest(prompt);
  for (size_t i = 0; i < count; i++) ids_push(&prompt->tokens, (uint32_t)rng_next(&identity));
}

static bool has_text(const json_t *object, const char *key, const char *text) {
  const char *value = json_string_value(json_object_get(object, key));
  return value && strcmp(value, text) == 0;
}

static bool is_media(const json_t *part) {
  static const char *const keys[] = {"image_url", "video_url",  "audio_url",   "input_audio",
                                     "source",    "inlineData", "inline_data", "fileData",
                                     "file",      "image"};
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
    if (json_object_get(part, keys[i])) return true;
  }
  return false;
}

/* Each string's hash is added, so the order of keys does not matter. jansson bounds the depth. */
static uint64_t hash_strings(json_t *value) { // NOLINT(misc-no-recursion)
  uint64_t hash = XXH3_64bits(json_string_value(value), json_string_length(value));
  for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
    hash += hash_strings(json_object_iter_value(at));
  }
  return hash;
}

static void add_image(Prompt *prompt, const json_t *image) {
  prompt_add_media(prompt, hash_strings((json_t *)image), (size_t)prompt->image_tokens);
}

/* Tool definitions, calls and results have no plain text, and count as their JSON. */
static void add_part(Prompt *prompt, const json_t *part) {
  const json_t *text = json_is_string(part) ? part : json_object_get(part, "text");
  if (json_is_string(text)) {
    add_string(prompt, text);
  } else if (is_media(part)) {
    add_image(prompt, part);
    return;
  } else if (part && !json_is_null(part)) {
    char *dump = json_dumps(part, JSON_ENCODE_ANY | JSON_SORT_KEYS);
    buffer_append_text(&prompt->text, dump ? dump : "");
    free(dump);
  } else {
    return;
  }
  buffer_append_text(&prompt->text, "\n");
}

static void add_content(Prompt *prompt, const json_t *content) {
  if (!json_is_array(content)) add_part(prompt, content);
  for (size_t i = 0; i < json_array_size(content); i++)
    add_part(prompt, json_array_get(content, i));
}

static void open_turn(Prompt *prompt, const char *role) {
  buffer_printf(&prompt->text, "<|%s|>\n", role);
}

static void close_turn(Prompt *prompt) {
  buffer_append_text(&prompt->text, "<|end|>\n");
}

void prompt_add_message(Prompt *prompt, const char *role, const json_t *content) {
  if (!content || json_is_null(content)) return;
  open_turn(prompt, role);
  add_content(prompt, content);
  close_turn(prompt);
}

/* Anthropic, Gemini and Bedrock put tool results in the user's turn. */
static bool holds_tool_result(const json_t *content) {
  const json_t *part = json_array_get(content, 0);
  return has_text(part, "type", "tool_result") || json_object_get(part, "functionResponse") ||
         json_object_get(part, "toolResult");
}

static bool add_turn(Prompt *prompt, const json_t *message) {
  const char *role = json_string_value(json_object_get(message, "role"));
  const json_t *content = json_object_get(message, "content");
  if (!content) content = json_object_get(message, "parts");
  if (!role && json_object_get(message, "type")) { /* an item of the Responses API */
    role = has_text(message, "type", "function_call_output") ? "tool" : "assistant";
    content = message;
  }
  if (!role && !json_object_get(message, "parts")) return false;
  if (!role) role = "user";
  if (strcmp(role, "model") == 0) role = "assistant";

  if (strcmp(role, "tool") == 0 || holds_tool_result(content)) {
    prompt->tool_results++;
  } else if (strcmp(role, "user") == 0) {
    prompt->tool_results = 0;
  }
  open_turn(prompt, role);
  const json_t *images = json_object_get(message, "images"); /* Ollama's */
  for (size_t i = 0; i < json_array_size(images); i++) add_image(prompt, json_array_get(images, i));
  add_content(prompt, content);
  add_content(prompt, json_object_get(message, "tool_calls"));
  close_turn(prompt);
  return true;
}

bool prompt_add_chat(Prompt *prompt, const json_t *messages) {
  if (json_is_string(messages)) {
    prompt_add_message(prompt, "user", messages);
  } else if (json_array_size(messages) == 0) {
    return false;
  }
  for (size_t i = 0; i < json_array_size(messages); i++) {
    if (!add_turn(prompt, json_array_get(messages, i))) return false;
  }
  open_turn(prompt, "assistant");
  encode_rest(prompt);
  return true;
}

void prompt_free(Prompt *prompt) {
  free(prompt->tokens.items);
  buffer_free(&prompt->text);
}
