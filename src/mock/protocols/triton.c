/* Triton with TensorRT-LLM. Its stream has no finish reason and no end marker. */
#include <string.h>

#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static void read_request(Call *call, Job *job) {
  const json_t *body = call->body;
  job->stream = strstr(call->http->path.data, "/generate_stream") != NULL;
  job->max_tokens = call_count(call, body, "max_tokens",
                               call_count(call, body, "sampling_param_max_tokens", NOT_GIVEN));
  job->min_tokens = call_count(call, body, "min_tokens", call_count(call, body, "min_length", 0));
  job_read_prompt(job, call, "text_input");
}

static bool asks_for(const Job *job, const char *key) {
  return job->usage && json_is_true(json_object_get(job->body, key));
}

/* The output count is that of this event alone. */
static void write_output(const Job *job, const char *text, int tokens, Buffer *out) {
  emit(out, "{'model_name':%s,'model_version':'1','text_output':%s", job->model, text);
  if (asks_for(job, "return_num_input_tokens"))
    emit(out, ",'num_input_tokens':%d", job->input_tokens);
  if (asks_for(job, "return_num_output_tokens")) emit(out, ",'num_output_tokens':%d", tokens);
  emit(out, "}");
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  emit(out, "data: ");
  write_output(job, piece->text, piece->tokens, out);
  emit(out, "\n\n");
}

static void write_whole(Job *job, Buffer *out) {
  write_output(job, job_said(job, PIECE_TEXT), job->generated, out);
}

/* Its errors look like Ollama's: {"error": "text"}. */
const Protocol TRITON_GENERATE = {
    .dialect = &OLLAMA, .read = read_request, .piece = write_piece, .whole = write_whole};
