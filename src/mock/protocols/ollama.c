/* Ollama's /api/generate and /api/chat: a JSON object on each line. */
#include <time.h>

#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static void write_error(Buffer *out, int status, const char *message) {
  (void)status;
  emit(out, "{'error':%s}", message);
}

const Dialect OLLAMA = {.write_error = write_error};

static void read_common(Call *call, Job *job) {
  if (!job->model) call_refuse(call, 400, "model is required");
  job->stream = call_flag(call, call->body, "stream", true);
  job->max_tokens =
      call_count(call, json_object_get(call->body, "options"), "num_predict", NOT_GIVEN);
  if (call_flag(call, call->body, "logprobs", false))
    job->logprobs = call_count(call, call->body, "top_logprobs", 0);
}

static void read_generate(Call *call, Job *job) {
  read_common(call, job);
  if (!call_text(call, call->body, "prompt") || call_flag(call, call->body, "raw", false)) {
    job_read_prompt(job, call, "prompt");
  } else {
    prompt_add_message(&job->prompt, "system", json_object_get(call->body, "system"));
    job_read_chat(job, call, "prompt");
  }
}

static void read_chat(Call *call, Job *job) {
  read_common(call, job);
  job_read_tools(job, call, json_object_get(call->body, "tools"));
  job_read_chat(job, call, "messages");
}

/* Everything up to "done". `texts` has an entry, or NULL, for each kind of piece. */
static void write_content(const Job *job, const char *const texts[PIECE_KINDS], int tokens,
                          Buffer *out) {
  char created[sizeof "1970-01-01T00:00:00Z"];
  struct tm parts;
  strftime(created, sizeof created, "%FT%TZ", gmtime_r(&(time_t){job->created_s}, &parts));
  bool chat = job->protocol == &OLLAMA_CHAT;
  emit(out, "{'model':%s,'created_at':%s,", job->model, created);
  emit(out, chat ? "'message':{'role':'assistant','content':%s" : "'response':%s",
       texts[PIECE_TEXT] ? texts[PIECE_TEXT] : "");
  if (texts[PIECE_REASONING]) emit(out, ",'thinking':%s", texts[PIECE_REASONING]);
  if (texts[PIECE_TOOL])
    emit(out, ",'tool_calls':[{'function':{'name':%s,'arguments':%r}}]", job->tool,
         job_said(job, PIECE_TOOL));
  if (chat) emit(out, "}");
  if (job->logprobs != NOT_GIVEN && tokens) {
    emit(out, ",'logprobs':");
    openai_write_logprobs(job, job->generated - tokens, tokens, out);
  }
}

static void write_done(const Job *job, Buffer *out) {
  const Sequence *sequence = &job->sequence;
  emit(out,
       ",'done':true,'done_reason':%s,'total_duration':%l,'prompt_eval_duration':%l,'eval_duration'"
       ":%l",
       job->finish == FINISH_LENGTH ? "length" : "stop", job->due_ns - sequence->arrived_ns,
       sequence->first_ns - sequence->started_ns, job->due_ns - sequence->first_ns);
  if (job->usage)
    emit(out, ",'prompt_eval_count':%d,'eval_count':%d", job->input_tokens, job->generated);
  emit(out, "}\n");
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  if (piece->kind == PIECE_TOOL && !piece->closes) return; /* A call comes whole. */
  const char *texts[PIECE_KINDS] = {0};
  texts[piece->kind] = piece->text;
  write_content(job, texts, piece->tokens, out);
  emit(out, ",'done':false}\n");
}

static void close_stream(Job *job, Buffer *out) {
  const char *texts[PIECE_KINDS] = {0};
  write_content(job, texts, 0, out);
  write_done(job, out);
}

static void write_whole(Job *job, Buffer *out) {
  const char *texts[PIECE_KINDS];
  for (PieceKind kind = 0; kind < PIECE_KINDS; kind++) texts[kind] = job->said[kind].data;
  write_content(job, texts, job->generated, out);
  write_done(job, out);
}

const Protocol OLLAMA_GENERATE = {.dialect = &OLLAMA,
                                  .stream_type = "application/x-ndjson",
                                  .chat = true,
                                  .read = read_generate,
                                  .piece = write_piece,
                                  .close = close_stream,
                                  .whole = write_whole};

const Protocol OLLAMA_CHAT = {.dialect = &OLLAMA,
                              .stream_type = "application/x-ndjson",
                              .chat = true,
                              .read = read_chat,
                              .piece = write_piece,
                              .close = close_stream,
                              .whole = write_whole};
