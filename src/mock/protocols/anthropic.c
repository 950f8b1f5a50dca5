/* Anthropic's Messages API. */
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static const char *const STOP_REASONS[] = {
    [FINISH_LENGTH] = "max_tokens", [FINISH_STOP] = "end_turn", [FINISH_TOOL] = "tool_use"};

static const char *error_type(int status) {
  switch (status) {
  case 401: return "authentication_error";
  case 403: return "permission_error";
  case 404: return "not_found_error";
  case 429: return "rate_limit_error";
  case 529: return "overloaded_error";
  default: return status >= 500 ? "api_error" : "invalid_request_error";
  }
}

static void write_error(Buffer *out, int status, const char *message) {
  emit(out, "{'type':'error','error':{'type':%s,'message':%s}}", error_type(status), message);
}

const Dialect ANTHROPIC = {.key_header = "x-api-key", .write_error = write_error};

static void read_conversation(Call *call, Job *job) {
  if (!http_header(call->http, "anthropic-version") &&
      !json_object_get(call->body, "anthropic_version"))
    call_refuse(call, 400, "anthropic-version: header is required");
  job_read_tools(job, call, json_object_get(call->body, "tools"));
  prompt_add_message(&job->prompt, "system", json_object_get(call->body, "system"));
  job_read_chat(job, call, "messages");
}

static void read_request(Call *call, Job *job) {
  read_conversation(call, job);
  job->stream = call_flag(call, call->body, "stream", false);
  job->max_tokens = call_count(call, call->body, "max_tokens", NOT_GIVEN);
  if (job->max_tokens == NOT_GIVEN) call_refuse(call, 400, "max_tokens: Field required");
}

void anthropic_count_tokens(Call *call, Buffer *out) {
  Job job;
  job_init(&job, call, &ANTHROPIC_MESSAGES);
  read_conversation(call, &job);
  emit(out, "{'input_tokens':%l}", (int64_t)job.prompt.tokens.count);
  job_free(&job);
}

/* Unlike everyone else's, input_tokens leaves out the cached ones. */
static void write_usage(const Job *job, Buffer *out) {
  if (!job->usage) return;
  int cached = job->sequence.cached_tokens;
  emit(out,
       ",'usage':{'input_tokens':%d,'cache_creation_input_tokens':0,'cache_read_input_tokens':%d,'"
       "output_tokens':%d}",
       job->input_tokens - cached, cached, job->generated ? job->generated : 1);
}

static void write_block(const Job *job, PieceKind kind, bool filled, Buffer *out) {
  const char *text = filled ? job_said(job, kind) : "";
  if (kind == PIECE_TOOL) {
    emit(out, "{'type':'tool_use','id':'toolu_%l','name':%s,'input':%r}", job->number, job->tool,
         filled ? text : "{}");
  } else if (kind == PIECE_TEXT) {
    emit(out, "{'type':'text','text':%s}", text);
  } else {
    emit(out, "{'type':'thinking','thinking':%s,'signature':%s}", text, filled ? "mock" : "");
  }
}

/* The message as it stands: empty when a stream opens, whole at the end. */
static void write_message(Job *job, Buffer *out) {
  emit(out, "{'id':'msg_%l','type':'message','role':'assistant','model':%s,'content':[",
       job->number, job->model);
  for (PieceKind kind = 0; kind < PIECE_KINDS; kind++) {
    if (!job->said[kind].size) continue;
    if (job_part_index(job, kind)) emit(out, ",");
    write_block(job, kind, true, out);
  }
  emit(out, "],'stop_reason':%s,'stop_sequence':null",
       job->generated ? STOP_REASONS[job->finish] : NULL);
  write_usage(job, out);
  emit(out, "}");
}

static void open_event(const char *type, Buffer *out) {
  emit(out, "event: %r\ndata: {'type':'%r'", type, type);
}

static void open_stream(Job *job, Buffer *out) {
  open_event("message_start", out);
  emit(out, ",'message':");
  write_message(job, out);
  emit(out, "}\n\n");
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  static const char *const deltas[] = {
      [PIECE_REASONING] = ",'index':%d,'delta':{'type':'thinking_delta','thinking':%s}}\n\n",
      [PIECE_TEXT] = ",'index':%d,'delta':{'type':'text_delta','text':%s}}\n\n",
      [PIECE_TOOL] = ",'index':%d,'delta':{'type':'input_json_delta','partial_json':%s}}\n\n"};
  int index = job_part_index(job, piece->kind);
  if (piece->opens) {
    open_event("content_block_start", out);
    emit(out, ",'index':%d,'content_block':", index);
    write_block(job, piece->kind, false, out);
    emit(out, "}\n\n");
  }
  open_event("content_block_delta", out);
  emit(out, deltas[piece->kind], index, piece->text);
  if (!piece->closes) return;
  if (piece->kind == PIECE_REASONING) {
    open_event("content_block_delta", out);
    emit(out, ",'index':%d,'delta':{'type':'signature_delta','signature':'mock'}}\n\n", index);
  }
  open_event("content_block_stop", out);
  emit(out, ",'index':%d}\n\n", index);
}

static void close_stream(Job *job, Buffer *out) {
  open_event("message_delta", out);
  emit(out, ",'delta':{'stop_reason':%s,'stop_sequence':null}", STOP_REASONS[job->finish]);
  write_usage(job, out);
  emit(out, "}\n\n");
  open_event("message_stop", out);
  emit(out, "}\n\n");
}

const Protocol ANTHROPIC_MESSAGES = {.dialect = &ANTHROPIC,
                                     .chat = true,
                                     .ping = "event: ping\ndata: {'type': 'ping'}\n\n",
                                     .read = read_request,
                                     .open = open_stream,
                                     .piece = write_piece,
                                     .close = close_stream,
                                     .error_frame = "event: error\ndata: %r\n\n",
                                     .whole = write_message};
