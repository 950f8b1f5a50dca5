/* Text Generation Inference's /generate and /generate_stream. */
#include <string.h>

#include "mock/emit.h"
#include "mock/protocols/protocols.h"

enum { STATUS_INVALID = 422 };

static void write_error(Buffer *out, int status, const char *message) {
  const char *type = status >= 500 ? "generation" : "validation";
  emit(out, "{'error':%s,'error_type':%s}", message, status == 429 ? "overloaded" : type);
}

const Dialect TGI = {.write_error = write_error};

static const json_t *parameter(const Job *job, const char *key) {
  return json_object_get(json_object_get(job->body, "parameters"), key);
}

static void read_request(Call *call, Job *job) {
  const json_t *temperature = parameter(job, "temperature");
  const json_t *top_p = parameter(job, "top_p");
  job->stream = strstr(call->http->path.data, "/generate_stream") != NULL;
  job->max_tokens =
      call_count(call, json_object_get(call->body, "parameters"), "max_new_tokens", NOT_GIVEN);
  job->usage = json_is_true(parameter(job, "details"));
  job_read_prompt(job, call, "inputs");
  if (json_is_number(temperature) && json_number_value(temperature) <= 0) {
    call_refuse(call, STATUS_INVALID, "Input validation error: `temperature` must be above 0");
  }
  if (json_is_number(top_p) && json_number_value(top_p) >= 1) {
    call_refuse(call, STATUS_INVALID, "Input validation error: `top_p` must be below 1");
  }
}

/* Only a stream's details have the prompt's length. */
static void write_result(const Job *job, Buffer *out) {
  emit(out, "'generated_text':%s", job_said(job, PIECE_TEXT));
  if (!job->usage) return;
  emit(out, ",'details':{'finish_reason':%s,'generated_tokens':%d,'seed':null",
       job->finish == FINISH_LENGTH ? "length" : "eos_token", job->generated);
  emit(out, job->stream ? ",'input_length':%d}" : "}", job->input_tokens);
}

/* An event holds one token, so a chunk of several is several events at once. */
static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  for (int at = job->generated - piece->tokens; at < job->generated; at++) {
    emit(out, "data:{'index':%d,'token':{'id':%l,'text':%s,'logprob':%f,'special':false},", at + 1,
         (int64_t)job_word_id(job, at), job_word(job, at), CHOSEN_LOGPROB);
    if (at + 1 == job->output_tokens) {
      write_result(job, out);
    } else {
      emit(out, "'generated_text':null,'details':null");
    }
    emit(out, "}\n\n");
  }
}

static void write_whole(Job *job, Buffer *out) {
  emit(out, "{");
  write_result(job, out);
  emit(out, "}");
}

const Protocol TGI_GENERATE = {.dialect = &TGI,
                               .refuses_in_stream = true,
                               .ping = ":\n\n",
                               .read = read_request,
                               .piece = write_piece,
                               .whole = write_whole};
