/* Transcription. The body is a form, so its fields are all strings. */
#include <strings.h>

#include "mock/emit.h"
#include "mock/protocols/protocols.h"
#include "mock/quantity.h"

enum { BYTES_PER_TOKEN = 640 }; /* 50 tokens for a second of 16 kHz, 16-bit sound */

static bool form_flag(const Job *job, const char *key) {
  const char *text = json_string_value(json_object_get(job->body, key));
  return text && strcasecmp(text, "true") == 0;
}

static void read_request(Call *call, Job *job) {
  const json_t *bytes = json_object_get(json_object_get(call->body, "file"), "bytes");
  json_int_t size = json_integer_value(bytes);
  if (size <= 0 || (size_t)size > call->http->body.size) {
    call_refuse(call, 400, "the body must be a form with a 'file' that is not empty");
    return;
  }
  prompt_add_media(&job->prompt, 0, ((size_t)size + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN);
  job->sequence.skips_cache = true;
  job->stream = form_flag(job, "stream");
  const char *limit = call_text(call, call->body, "max_completion_tokens");
  if (limit && !quantity_count(limit, 0, INT32_MAX, &job->max_tokens)) {
    call_refuse(call, 400, "'max_completion_tokens' must be a whole number");
  }
}

static void write_text_and_usage(const Job *job, Buffer *out) {
  emit(out, "'text':%s", job_said(job, PIECE_TEXT));
  if (!job->usage) return;
  emit(out, ",'usage':{'type':'tokens','input_tokens':%d,'output_tokens':%d,'total_tokens':%d}",
       job->input_tokens, job->generated, job->input_tokens + job->generated);
}

/* vLLM streams chunks like chat's where OpenAI streams events. Only vLLM has this field. */
static bool wants_chunks(const Job *job) {
  return form_flag(job, "stream_continuous_usage_stats");
}

/* Without `text`, the chunk that closes the stream. */
static void write_chunk(const Job *job, const char *text, bool last, Buffer *out) {
  emit(out, "data: {'id':'trsc-%l','object':'transcription.chunk','created':%l,'model':%s,",
       job->number, job->created_s, job->model);
  const char *reason = job->finish == FINISH_LENGTH ? "length" : "stop";
  emit(out, text ? "'choices':[{'delta':{'content':%s},'finish_reason':%s}]" : "'choices':[]", text,
       last ? reason : NULL);
  if (job->usage) {
    emit(out, ",'usage':{'prompt_tokens':%d,'completion_tokens':%d,'total_tokens':%d}",
         job->input_tokens, job->generated, job->input_tokens + job->generated);
  }
  emit(out, "}\n\n");
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  if (wants_chunks(job)) {
    write_chunk(job, piece->text, piece->last, out);
  } else {
    emit(out, "data: {'type':'transcript.text.delta','delta':%s}\n\n", piece->text);
  }
}

static void close_stream(Job *job, Buffer *out) {
  if (wants_chunks(job)) {
    if (job->usage) write_chunk(job, NULL, true, out);
    emit(out, "data: [DONE]\n\n");
    return;
  }
  emit(out, "data: {'type':'transcript.text.done',");
  write_text_and_usage(job, out);
  emit(out, "}\n\ndata: [DONE]\n\n");
}

static void write_whole(Job *job, Buffer *out) {
  emit(out, "{");
  write_text_and_usage(job, out);
  emit(out, "}");
}

const Protocol OPENAI_AUDIO = {.dialect = &OPENAI,
                               .read = read_request,
                               .piece = write_piece,
                               .close = close_stream,
                               .error_frame = OPENAI_ERROR_FRAME,
                               .whole = write_whole};
