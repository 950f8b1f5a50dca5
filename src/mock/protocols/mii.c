/* DeepSpeed-MII's REST gateway, which cannot stream. */
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static void read_request(Call *call, Job *job) {
  job->max_tokens = call_count(call, call->body, "max_new_tokens", NOT_GIVEN);
  job->min_tokens = call_count(call, call->body, "min_new_tokens", 0);
  job->ignore_eos = call_flag(call, call->body, "ignore_eos", false);
  job_read_prompt(job, call, "prompts");
  if (job->prompt.tokens.count >= (size_t)call_count(call, call->body, "max_length", INT32_MAX)) {
    call_refuse(call, 500, "'max_length' must exceed the prompt's length");
  }
}

static void write_whole(Job *job, Buffer *out) {
  emit(out, "[{'generated_text':%s,'finish_reason':%s", job_said(job, PIECE_TEXT),
       job->finish == FINISH_LENGTH ? "length" : "stop");
  if (job->usage)
    emit(out, ",'prompt_length':%d,'generated_length':%d", job->input_tokens, job->generated);
  emit(out, "}]");
}

const Protocol MII_GENERATE = {.dialect = &OPENAI, .read = read_request, .whole = write_whole};
