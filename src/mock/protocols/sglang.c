/* SGLang's own /generate, whose every event repeats all the text so far. */
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static void read_request(Call *call, Job *job) {
  const json_t *sampling = json_object_get(call->body, "sampling_params");
  job->stream = call_flag(call, call->body, "stream", false);
  job->max_tokens = call_count(call, sampling, "max_new_tokens", NOT_GIVEN);
  job->min_tokens = call_count(call, sampling, "min_new_tokens", 0);
  job->ignore_eos = call_flag(call, sampling, "ignore_eos", false);
  if (call_flag(call, call->body, "return_logprob", false)) job->logprobs = 0;
  job_read_prompt(job, call, json_object_get(call->body, "input_ids") ? "input_ids" : "text");
}

static void write_state(Job *job, Buffer *out) {
  emit(out, "{'text':%s,'meta_info':{'id':'mock-%l','finish_reason':", job_said(job, PIECE_TEXT),
       job->number);
  if (job->generated < job->output_tokens) {
    emit(out, "null");
  } else {
    emit(out, job->finish == FINISH_LENGTH ? "{'type':'length','length':%d}" : "{'type':'stop'}",
         job->generated);
  }
  if (job->usage) {
    emit(out, ",'prompt_tokens':%d,'completion_tokens':%d,'cached_tokens':%d", job->input_tokens,
         job->generated, job->sequence.cached_tokens);
  }
  if (job->logprobs != NOT_GIVEN) {
    emit(out, ",'output_token_logprobs':[");
    for (int at = 0; at < job->generated; at++) {
      emit(out, "%r[%f,%l,null]", at ? "," : "", CHOSEN_LOGPROB, (int64_t)job_word_id(job, at));
    }
    emit(out, "]");
  }
  emit(out, "}}");
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  emit(out, "data: ");
  write_state(job, out);
  emit(out, piece->last ? "\n\ndata: [DONE]\n\n" : "\n\n");
}

const Protocol SGLANG_GENERATE = {.dialect = &OPENAI,
                                  .refuses_in_stream = true,
                                  .read = read_request,
                                  .piece = write_piece,
                                  .error_frame = OPENAI_ERROR_FRAME,
                                  .whole = write_state};
