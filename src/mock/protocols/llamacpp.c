/* llama-server's own /completion. */
#include "base/clock.h"
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static void write_error(Buffer *out, int status, const char *message) {
  const char *type = status >= 500 ? "server_error" : "invalid_request_error";
  emit(out, "{'error':{'code':%d,'message':%s,'type':%s}}", status, message,
       status == 503 ? "unavailable_error" : type);
}

const Dialect LLAMACPP = {.write_error = write_error};

static void read_request(Call *call, Job *job) {
  job->stream = call_flag(call, call->body, "stream", false);
  job->max_tokens = call_count(call, call->body, "n_predict", NOT_GIVEN);
  job->ignore_eos = call_flag(call, call->body, "ignore_eos", false);
  job->sequence.skips_cache = !call_flag(call, call->body, "cache_prompt", true);
  int alternatives = call_count(call, call->body, "n_probs", 0);
  if (alternatives) job->logprobs = alternatives;
  job_read_prompt(job, call, "prompt");
}

static void write_content(const Job *job, const char *text, int tokens, Buffer *out) {
  emit(out, "{'index':0,'content':%s", text);
  if (job->usage)
    emit(out, ",'tokens_predicted':%d,'tokens_evaluated':%d", job->generated, job->input_tokens);
  if (job->logprobs == NOT_GIVEN || tokens == 0) return;
  emit(out, ",'completion_probabilities':");
  openai_write_logprobs(job, job->generated - tokens, tokens, out);
}

/* tokens_cached is what the slot holds afterwards; the hits are timings.cache_n. */
static void write_stop(const Job *job, Buffer *out) {
  const Sequence *sequence = &job->sequence;
  emit(out, ",'stop':true,'stop_type':%s,'model':%s,'truncated':false",
       job->finish == FINISH_LENGTH ? "limit" : "eos", job->model);
  if (job->usage) {
    emit(out,
         ",'tokens_cached':%d,'timings':{'cache_n':%d,'prompt_n':%d,'prompt_ms':%f,'predicted_n':%"
         "d,'predicted_ms':%f}",
         job->input_tokens + job->generated - 1, sequence->cached_tokens,
         job->input_tokens - sequence->cached_tokens,
         (double)(sequence->first_ns - sequence->started_ns) / NS_PER_MS, job->generated,
         (double)(job->due_ns - sequence->first_ns) / NS_PER_MS);
  }
  emit(out, "}");
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  emit(out, "data: ");
  write_content(job, piece->text, piece->tokens, out);
  emit(out, ",'stop':false}\n\n");
}

static void close_stream(Job *job, Buffer *out) {
  emit(out, "data: ");
  write_content(job, "", 0, out);
  write_stop(job, out);
  emit(out, "\n\n");
}

static void write_whole(Job *job, Buffer *out) {
  write_content(job, job_said(job, PIECE_TEXT), job->generated, out);
  write_stop(job, out);
}

const Protocol LLAMACPP_COMPLETION = {.dialect = &LLAMACPP,
                                      .read = read_request,
                                      .piece = write_piece,
                                      .close = close_stream,
                                      .whole = write_whole};
