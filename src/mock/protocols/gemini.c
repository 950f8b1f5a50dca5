/* Gemini's generateContent and streamGenerateContent. */
#include <string.h>

#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static const char *status_name(int status) {
  switch (status) {
  case 401: return "UNAUTHENTICATED";
  case 403: return "PERMISSION_DENIED";
  case 404: return "NOT_FOUND";
  case 429: return "RESOURCE_EXHAUSTED";
  case 503: return "UNAVAILABLE";
  default: return status >= 500 ? "INTERNAL" : "INVALID_ARGUMENT";
  }
}

/* On several lines, as Google sends it. */
static void write_error(Buffer *out, int status, const char *message) {
  emit(out, "{\n  'error': {\n    'code': %d,\n    'message': %s,\n    'status': %s\n  }\n}\n",
       status, message, status_name(status));
}

const Dialect GEMINI = {.key_header = "x-goog-api-key", .write_error = write_error};

static bool is_stream_route(const HttpRequest *http) {
  return strstr(http->path.data, ":streamGenerateContent");
}

static void read_conversation(Call *call, Job *job) {
  const json_t *tools = json_array_get(json_object_get(call->body, "tools"), 0);
  job_read_tools(job, call, json_object_get(tools, "functionDeclarations"));
  prompt_add_message(&job->prompt, "system",
                     json_object_get(json_object_get(call->body, "systemInstruction"), "parts"));
  job_read_chat(job, call, "contents");
}

static void read_request(Call *call, Job *job) {
  read_conversation(call, job);
  job->max_tokens = call_count(call, json_object_get(call->body, "generationConfig"),
                               "maxOutputTokens", NOT_GIVEN);
  job->stream = is_stream_route(call->http) && strstr(call->http->query, "alt=sse");
  job->in_list = is_stream_route(call->http) && !job->stream;
}

void gemini_count_tokens(Call *call, Buffer *out) {
  Job job;
  job_init(&job, call, &GEMINI_GENERATE);
  read_conversation(call, &job);
  emit(out, "{'totalTokens':%l}", (int64_t)job.prompt.tokens.count);
  job_free(&job);
}

static void write_part(const Job *job, PieceKind kind, const char *text, Buffer *out) {
  if (kind == PIECE_TOOL) {
    emit(out, "{'functionCall':{'name':%s,'args':%r}}", job->tool, job_said(job, kind));
  } else {
    emit(out, kind == PIECE_TEXT ? "{'text':%s}" : "{'text':%s,'thought':true}", text);
  }
}

static void open_candidate(Buffer *out) {
  emit(out, "{'candidates':[{'content':{'role':'model','parts':[");
}

static void close_candidate(const Job *job, Buffer *out) {
  emit(out, "]},'index':0");
  if (job->generated == job->output_tokens)
    emit(out, ",'finishReason':%s", job->finish == FINISH_LENGTH ? "MAX_TOKENS" : "STOP");
  emit(out, "}]");
  if (job->usage) {
    int thoughts = job->generated < job->reasoning_tokens ? job->generated : job->reasoning_tokens;
    emit(out, ",'usageMetadata':{'promptTokenCount':%d,'totalTokenCount':%d", job->input_tokens,
         job->input_tokens + job->generated);
    /* Protocol buffers leave out zeros. */
    if (job->generated > thoughts)
      emit(out, ",'candidatesTokenCount':%d", job->generated - thoughts);
    if (thoughts) emit(out, ",'thoughtsTokenCount':%d", thoughts);
    if (job->sequence.cached_tokens)
      emit(out, ",'cachedContentTokenCount':%d", job->sequence.cached_tokens);
    emit(out, "}");
  }
  emit(out, ",'modelVersion':%s,'responseId':'mock-%l'}", job->model, job->number);
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  if (piece->kind == PIECE_TOOL && !piece->closes) return; /* A call comes whole. */
  emit(out, "data: ");
  open_candidate(out);
  write_part(job, piece->kind, piece->text, out);
  close_candidate(job, out);
  emit(out, "\r\n\r\n");
}

static void write_whole(Job *job, Buffer *out) {
  if (job->in_list) emit(out, "[");
  open_candidate(out);
  for (PieceKind kind = 0; kind < PIECE_KINDS; kind++) {
    if (!job->said[kind].size) continue;
    if (job_part_index(job, kind)) emit(out, ",");
    write_part(job, kind, job_said(job, kind), out);
  }
  close_candidate(job, out);
  if (job->in_list) emit(out, "]");
}

const Protocol GEMINI_GENERATE = {.dialect = &GEMINI,
                                  .chat = true,
                                  .read = read_request,
                                  .piece = write_piece,
                                  .error_frame = "%r", /* bare JSON, with no "data:" before it */
                                  .whole = write_whole};
