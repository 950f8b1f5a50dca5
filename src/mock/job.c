#include "mock/job.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#include "base/rng.h"
#include "mock/emit.h"

enum { UNLIMITED_REPLY_TOKENS = 16, TOOL_CALL_TOKENS = 8, MAX_LOGPROBS = 20 };

void job_init(Job *job, Call *call, const Protocol *protocol) {
  Server *server = call->server;
  *job = (Job){.server = server,
               .protocol = protocol,
               .tunnel = call->tunnel,
               .number = ++server->jobs_seen,
               .created_s = time(NULL),
               .body = json_incref(call->body),
               .model = call_text(call, call->body, "model"),
               .usage = true,
               .max_tokens = NOT_GIVEN,
               .logprobs = NOT_GIVEN};
  prompt_init(&job->prompt, server->vocabulary, &server->options, true);
  if (!call->name[0]) return;
  /* A name in the URL is the model's, whatever the body says. */
  json_object_set_new(job->body, "model", json_string(call->name));
  job->model = json_string_value(json_object_get(job->body, "model"));
}

void job_read_prompt(Job *job, Call *call, const char *key) {
  const json_t *value = json_object_get(call->body, key);
  const json_t *first = json_array_get(value, 0);
  if (json_array_size(value) == 1 && !json_is_integer(first)) value = first;
  if (!prompt_add_plain(&job->prompt, value)) {
    call_refuse(call, 400, "'%s' must be one text or one list of token ids", key);
  }
}

void job_read_chat(Job *job, Call *call, const char *key) {
  if (!prompt_add_chat(&job->prompt, json_object_get(call->body, key))) {
    call_refuse(call, 400, "'%s' must be a list of messages, each with a role", key);
  }
}

void job_read_tools(Job *job, Call *call, const json_t *tools) {
  const json_t *tool = json_array_get(tools, 0);
  if (!tool) return;
  prompt_add_message(&job->prompt, "tools", tools);
  const json_t *choice = json_object_get(call->body, "tool_choice");
  const char *mode =
      json_string_value(json_is_object(choice) ? json_object_get(choice, "type") : choice);
  if (mode && strcmp(mode, "none") == 0) return;

  if (json_object_get(tool, "toolSpec")) tool = json_object_get(tool, "toolSpec");
  if (json_object_get(tool, "function")) tool = json_object_get(tool, "function");
  job->tool = call_text(call, tool, "name");
  if (!job->tool) call_refuse(call, 400, "a tool needs a 'name'");
  const json_t *schema = json_object_get(tool, "parameters");
  if (!schema) schema = json_object_get(tool, "input_schema");
  if (!schema) schema = json_object_get(json_object_get(tool, "inputSchema"), "json");
  job->tool_parameter =
      json_object_iter_key(json_object_iter(json_object_get(schema, "properties")));
  if (!job->tool_parameter) job->tool_parameter = "input";
}

static void plan_model(Job *job, Call *call) {
  const MockOptions *options = &job->server->options;
  if (!job->model) job->model = mock_options_model(options);
  job->sequence.adapter = engine_find_adapter(&job->server->engine, job->model);
  if (options->model && job->sequence.adapter < 0 && strcmp(job->model, options->model) != 0) {
    call_refuse(call, 404, "The model `%s` does not exist.", job->model);
  }
  const char *salt = call_text(call, call->body, "cache_salt");
  job->sequence.cache_salt =
      XXH3_64bits_withSeed(salt, salt ? strlen(salt) : 0, (uint64_t)job->sequence.adapter);
}

static void plan_length(Job *job) {
  const MockOptions *options = &job->server->options;
  if (job->prompt.tool_results >= options->tool_rounds) job->tool = NULL;
  int reasoning = job->protocol->chat ? options->reasoning_tokens : 0;
  int natural = job->tool ? reasoning + TOOL_CALL_TOKENS : options->stop_after;
  if (job->max_tokens == NOT_GIVEN) {
    if (natural == 0) natural = reasoning + UNLIMITED_REPLY_TOKENS;
  } else if (natural == 0 || job->ignore_eos) {
    natural = INT32_MAX;
  }
  if (natural < job->min_tokens) natural = job->min_tokens;

  bool limited = job->max_tokens != NOT_GIVEN && job->max_tokens <= natural;
  job->output_tokens = limited ? job->max_tokens : natural;
  job->reasoning_tokens = reasoning < job->output_tokens ? reasoning : job->output_tokens;
  job->finish = limited ? FINISH_LENGTH : FINISH_STOP;
  if (job->reasoning_tokens == job->output_tokens) job->tool = NULL;
  if (job->tool) job->finish = FINISH_TOOL;
}

void job_plan(Job *job, Call *call) {
  const MockOptions *options = &job->server->options;
  plan_model(job, call);
  if (!job->pools) plan_length(job);
  if (options->no_usage) job->usage = job->running_usage = false;
  job->input_tokens = (int)job->prompt.tokens.count;
  buffer_free(&job->prompt.text);

  int64_t asked = job->max_tokens > job->output_tokens ? job->max_tokens : job->output_tokens;
  if (job->max_tokens == 0) call_refuse(call, 400, "the limit on output tokens must be at least 1");
  if (job->logprobs > MAX_LOGPROBS)
    call_refuse(call, 400, "at most %d logprobs are served", MAX_LOGPROBS);
  if (job->input_tokens + asked > options->max_context) {
    call_refuse(
        call, 400,
        "The maximum context length is %d tokens, but the request needs %lld (%d in the prompt "
        "and %lld for the reply).",
        options->max_context, (long long)asked + job->input_tokens, job->input_tokens,
        (long long)asked);
  }
}

const char *job_word(const Job *job, int position) {
  return vocabulary_word(rng_mix(((uint64_t)job->number << 32) + (uint64_t)position));
}

uint32_t job_word_id(const Job *job, int position) {
  Ids tokens = {0};
  const char *word = job_word(job, position);
  vocabulary_encode(job->server->vocabulary, word, strlen(word), &tokens);
  uint32_t id = tokens.count ? tokens.items[tokens.count - 1] : 0;
  free(tokens.items);
  return id;
}

Piece job_next_piece(Job *job) {
  bool reasons = job->generated < job->reasoning_tokens;
  int left = (reasons ? job->reasoning_tokens : job->output_tokens) - job->generated;
  int chunk = job->server->options.tokens_per_chunk;
  Piece piece = {.kind = job->tool ? PIECE_TOOL : PIECE_TEXT,
                 .tokens = left < chunk ? left : chunk};
  if (reasons) piece.kind = PIECE_REASONING;
  Buffer *said = &job->said[piece.kind];
  size_t start = said->size;
  piece.opens = start == 0;
  piece.closes = piece.tokens == left;

  if (piece.kind == PIECE_TOOL && piece.opens) emit(said, "{%s:'", job->tool_parameter);
  for (int i = 0; i < piece.tokens; i++) {
    bool starts_message = piece.opens && i == 0 && job->protocol->chat;
    buffer_append_text(said, job_word(job, job->generated++) + (starts_message ? 1 : 0));
  }
  if (piece.kind == PIECE_TOOL && piece.closes) emit(said, "'}");
  piece.text = said->data + start;
  piece.last = job->generated == job->output_tokens;
  return piece;
}

const char *job_said(const Job *job, PieceKind kind) {
  return job->said[kind].size ? job->said[kind].data : "";
}

void job_free(Job *job) {
  json_decref(job->body);
  prompt_free(&job->prompt);
  for (int kind = 0; kind < PIECE_KINDS; kind++) buffer_free(&job->said[kind]);
}
