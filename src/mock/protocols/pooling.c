/* Embeddings and reranking: one pass over the input, and nothing generated. */
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/hash.h"
#include "base/rng.h"
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

enum { DEFAULT_DIMENSIONS = 16, MAX_DIMENSIONS = 8192, MAX_INPUTS = 2048 };

static uint64_t hash_text(const json_t *text, uint64_t seed) {
  return XXH3_64bits_withSeed(json_string_value(text), json_string_length(text), seed);
}

static void start_pooling(Job *job) {
  job->pools = true;
  job->sequence.skips_cache = true;
}

static bool is_batch(const json_t *input) {
  return json_array_size(input) && !json_is_integer(json_array_get(input, 0));
}

static size_t input_count(const json_t *input) {
  return is_batch(input) ? json_array_size(input) : 1;
}

static const json_t *input_at(const json_t *input, size_t at) {
  return is_batch(input) ? json_array_get(input, at) : input;
}

static void read_embeddings(Call *call, Job *job) {
  start_pooling(job);
  const json_t *input = json_object_get(call->body, "input");
  if (!input && json_object_get(call->body, "messages")) job_read_chat(job, call, "messages");
  for (size_t i = 0; i < input_count(input) && (input || !job->prompt.text.size); i++) {
    if (!prompt_add_plain(&job->prompt, input_at(input, i))) {
      call_refuse(call, 400, "'input' must be a text, a list of token ids, or a list of those");
    }
  }
  int dimensions = call_count(call, call->body, "dimensions", DEFAULT_DIMENSIONS);
  if (dimensions < 1 || dimensions > MAX_DIMENSIONS)
    call_refuse(call, 400, "'dimensions' must be 1 to %d", MAX_DIMENSIONS);
  if (input_count(input) > MAX_INPUTS)
    call_refuse(call, 400, "'input' holds more than %d entries", MAX_INPUTS);
}

/* A unit vector that is the same for the same text. */
static void write_vector(uint64_t state, int dimensions, bool base64, Buffer *out) {
  float vector[MAX_DIMENSIONS];
  float size = 1 / sqrtf((float)dimensions);
  for (int i = 0; i < dimensions; i++) vector[i] = rng_next(&state) & 1 ? size : -size;
  if (base64) {
    unsigned char text[2 * sizeof vector];
    bl_base64(text, (const char *)vector, dimensions * (int)sizeof *vector);
    emit(out, "'%r'", text);
    return;
  }
  for (int i = 0; i < dimensions; i++) emit(out, i ? ",%f" : "[%f", (double)vector[i]);
  emit(out, "]");
}

static void write_embeddings(Job *job, Buffer *out) {
  const json_t *input = json_object_get(job->body, "input");
  const char *format = json_string_value(json_object_get(job->body, "encoding_format"));
  int dimensions = (int)json_integer_value(json_object_get(job->body, "dimensions"));
  emit(out, "{'object':'list','model':%s,'data':[", job->model);
  for (size_t i = 0; i < input_count(input); i++) {
    emit(out, "%r{'object':'embedding','index':%d,'embedding':", i ? "," : "", (int)i);
    write_vector(hash_text(input_at(input, i), 0), dimensions > 0 ? dimensions : DEFAULT_DIMENSIONS,
                 format && strcmp(format, "base64") == 0, out);
    emit(out, "}");
  }
  emit(out, job->usage ? "],'usage':{'prompt_tokens':%d,'total_tokens':%d}}" : "]}",
       job->input_tokens, job->input_tokens);
}

const Protocol OPENAI_EMBEDDINGS = {
    .dialect = &OPENAI, .read = read_embeddings, .whole = write_embeddings};

/* A cross-encoder reads the query once with each document. */
static void read_rerank(Call *call, Job *job) {
  start_pooling(job);
  const json_t *query = json_object_get(call->body, "query");
  const json_t *documents = json_object_get(call->body, "documents");
  size_t count = json_array_size(documents);
  bool ok = json_is_string(query) && count > 0 && count <= MAX_INPUTS;
  size_t max_tokens = (size_t)call->server->options.max_context;
  for (size_t i = 0; ok && i < count && job->prompt.tokens.count <= max_tokens; i++) {
    ok = prompt_add_plain(&job->prompt, query) &&
         prompt_add_plain(&job->prompt, json_array_get(documents, i));
  }
  if (!ok)
    call_refuse(call, 400, "the body needs a 'query' and 1 to %d 'documents', all text",
                MAX_INPUTS);
  call_count(call, call->body, "top_n", 0);
}

/* The ranking is the documents' own order, begun at a place that depends on the query. */
static void write_rerank(Job *job, Buffer *out) {
  size_t count = json_array_size(json_object_get(job->body, "documents"));
  json_int_t top_n = json_integer_value(json_object_get(job->body, "top_n"));
  size_t shown = top_n > 0 && (size_t)top_n < count ? (size_t)top_n : count;
  size_t best = (uint32_t)hash_text(json_object_get(job->body, "query"), 0);
  emit(out, "{'id':'rerank-%l','model':%s,'results':[", job->number, job->model);
  for (size_t rank = 0; rank < shown; rank++) {
    emit(out, "%r{'index':%d,'relevance_score':%f}", rank ? "," : "", (int)((best + rank) % count),
         1 / (double)(rank + 2));
  }
  emit(out, job->usage ? "],'usage':{'prompt_tokens':%d,'total_tokens':%d}}" : "]}",
       job->input_tokens, job->input_tokens);
}

const Protocol RERANK = {.dialect = &OPENAI, .read = read_rerank, .whole = write_rerank};
