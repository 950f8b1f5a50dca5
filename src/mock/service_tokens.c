/* Tokenizing on the client's behalf. */
#include <stdlib.h>

#include "mock/emit.h"
#include "mock/prompt.h"
#include "mock/services.h"

/* `key` names a text, or "messages". */
static Prompt read_prompt(Call *call, const char *key, bool special_tokens) {
  Server *server = call->server;
  Prompt prompt;
  prompt_init(&prompt, server->vocabulary, &server->options, special_tokens);
  const json_t *messages = json_object_get(call->body, "messages");
  const json_t *text = json_object_get(call->body, key);
  if (messages) prompt_add_message(&prompt, "tools", json_object_get(call->body, "tools"));
  if (messages ? !prompt_add_chat(&prompt, messages)
               : !json_is_string(text) || !prompt_add_plain(&prompt, text)) {
    call_refuse(call, 400, "the body needs '%s' with a text, or a list of 'messages'", key);
  }
  vocabulary_remember(server->vocabulary, prompt.text.data, prompt.text.size);
  return prompt;
}

static void write_ids(const Ids *tokens, const char *shape, Buffer *out) {
  emit(out, "[");
  for (size_t i = 0; i < tokens->count; i++) {
    emit(out, i ? "," : "");
    emit(out, shape, (int64_t)tokens->items[i]);
  }
  emit(out, "]");
}

/* vLLM and SGLang call the text "prompt" and add special tokens unless told not to; llama.cpp
 * calls it "content" and adds them only when told. */
void service_tokenize(Call *call, Buffer *out) {
  Prompt prompt =
      json_object_get(call->body, "content")
          ? read_prompt(call, "content", call_flag(call, call->body, "add_special", false))
          : read_prompt(call, "prompt", call_flag(call, call->body, "add_special_tokens", true));
  emit(out, "{'count':%l,'max_model_len':%d,'tokens':", (int64_t)prompt.tokens.count,
       call->server->options.max_context);
  write_ids(&prompt.tokens, "%l", out);
  emit(out, "}");
  prompt_free(&prompt);
}

void service_tgi_tokenize(Call *call, Buffer *out) {
  Prompt prompt =
      read_prompt(call, "inputs", call_flag(call, call->body, "add_special_tokens", true));
  write_ids(&prompt.tokens, "{'id':%l}", out);
  prompt_free(&prompt);
}

void service_lmdeploy_encode(Call *call, Buffer *out) {
  Prompt prompt = read_prompt(call, "input", call_flag(call, call->body, "add_bos", true));
  emit(out, "{'length':%l,'input_ids':", (int64_t)prompt.tokens.count);
  write_ids(&prompt.tokens, "%l", out);
  emit(out, "}");
  prompt_free(&prompt);
}

void service_detokenize(Call *call, Buffer *out) {
  Server *server = call->server;
  const json_t *ids = json_object_get(call->body, "tokens");
  Prompt prompt;
  prompt_init(&prompt, server->vocabulary, &server->options, false);
  if (!json_is_array(ids) || !prompt_add_plain(&prompt, ids))
    call_refuse(call, 400, "'tokens' must be a list of ids");
  Ids visible = prompt.tokens;
  if (visible.count && visible.items[0] == BOS_ID)
    visible = (Ids){.items = visible.items + 1, .count = visible.count - 1};
  vocabulary_decode(server->vocabulary, &visible, &prompt.text);
  emit(out, "{'prompt':%s,'content':%s}", prompt.text.data, prompt.text.data);
  prompt_free(&prompt);
}

void service_apply_template(Call *call, Buffer *out) {
  if (!json_object_get(call->body, "messages")) call_refuse(call, 400, "the body needs 'messages'");
  Prompt prompt = read_prompt(call, "messages", false);
  emit(out, "{'prompt':%s}", prompt.text.data);
  prompt_free(&prompt);
}
