/* OpenAI's Responses API. A reply is a list of items: reasoning, then a message or a call. */
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static void read_request(Call *call, Job *job) {
  job->stream = call_flag(call, call->body, "stream", false);
  job->max_tokens = call_count(call, call->body, "max_output_tokens", NOT_GIVEN);
  job->ignore_eos = call_flag(call, call->body, "ignore_eos", false);
  job->logprobs = call_count(call, call->body, "top_logprobs", NOT_GIVEN);
  job_read_tools(job, call, json_object_get(call->body, "tools"));
  prompt_add_message(&job->prompt, "system", json_object_get(call->body, "instructions"));
  job_read_chat(job, call, "input");
}

static void open_event(Job *job, const char *type, Buffer *out) {
  emit(out, "event: %r\ndata: {'type':'%r','sequence_number':%d,", type, type, job->events++);
}

static void write_part(PieceKind kind, const char *text, Buffer *out) {
  emit(out,
       kind == PIECE_TEXT ? "{'type':'output_text','annotations':[],'text':%s}"
                          : "{'type':'reasoning_text','text':%s}",
       text);
}

static void write_item(const Job *job, PieceKind kind, bool done, Buffer *out) {
  emit(out, "{'id':'item_%l_%d','status':%s,", job->number, (int)kind,
       done ? "completed" : "in_progress");
  if (kind == PIECE_TOOL) {
    emit(out, "'type':'function_call','call_id':'call_%l','name':%s,'arguments':%s}", job->number,
         job->tool, done ? job_said(job, kind) : "");
    return;
  }
  emit(out, kind == PIECE_TEXT ? "'type':'message','role':'assistant','content':["
                               : "'type':'reasoning','summary':[],'content':[");
  if (done) write_part(kind, job_said(job, kind), out);
  emit(out, "]}");
}

static void open_response(const Job *job, const char *status, Buffer *out) {
  emit(out,
       "{'id':'resp_%l','object':'response','created_at':%l,'status':%s,'model':%s,'error':null,"
       "'parallel_tool_calls':true,'tool_choice':'auto','tools':[],'output':[",
       job->number, job->created_s, status, job->model);
}

static void write_whole(Job *job, Buffer *out) {
  bool cut = job->finish == FINISH_LENGTH;
  open_response(job, cut ? "incomplete" : "completed", out);
  for (PieceKind kind = 0; kind < PIECE_KINDS; kind++) {
    if (!job->said[kind].size) continue;
    if (job_part_index(job, kind)) emit(out, ",");
    write_item(job, kind, true, out);
  }
  emit(out, cut ? "],'incomplete_details':{'reason':'max_output_tokens'}"
                : "],'incomplete_details':null");
  if (job->usage) {
    emit(out,
         ",'usage':{'input_tokens':%d,'input_tokens_details':{'cached_tokens':%d,'cache_write_"
         "tokens':0},'output_tokens':%"
         "d,"
         "'output_tokens_details':{'reasoning_tokens':%d},'total_tokens':%d}",
         job->input_tokens, job->sequence.cached_tokens, job->generated, job->reasoning_tokens,
         job->input_tokens + job->generated);
  }
  emit(out, "}");
}

static void open_stream(Job *job, Buffer *out) {
  static const char *const types[] = {"response.created", "response.in_progress"};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    open_event(job, types[i], out);
    emit(out, "'response':");
    open_response(job, "in_progress", out);
    emit(out, "]}}\n\n");
  }
}

static void write_item_event(Job *job, PieceKind kind, bool done, Buffer *out) {
  open_event(job, done ? "response.output_item.done" : "response.output_item.added", out);
  emit(out, "'output_index':%d,'item':", job_part_index(job, kind));
  write_item(job, kind, done, out);
  emit(out, "}\n\n");
}

static void open_content_event(Job *job, PieceKind kind, const char *type, Buffer *out) {
  open_event(job, type, out);
  emit(out, "'item_id':'item_%l_%d','output_index':%d,", job->number, (int)kind,
       job_part_index(job, kind));
  if (kind != PIECE_TOOL) emit(out, "'content_index':0,");
}

static void write_part_event(Job *job, PieceKind kind, bool done, Buffer *out) {
  if (kind == PIECE_TOOL) return;
  open_content_event(job, kind, done ? "response.content_part.done" : "response.content_part.added",
                     out);
  emit(out, "'part':");
  write_part(kind, done ? job_said(job, kind) : "", out);
  emit(out, "}\n\n");
}

static void close_item(Job *job, PieceKind kind, Buffer *out) {
  static const char *const types[] = {[PIECE_REASONING] = "response.reasoning_text.done",
                                      [PIECE_TEXT] = "response.output_text.done",
                                      [PIECE_TOOL] = "response.function_call_arguments.done"};
  open_content_event(job, kind, types[kind], out);
  if (kind == PIECE_TOOL) emit(out, "'name':%s,", job->tool);
  if (kind == PIECE_TEXT) emit(out, "'logprobs':[],");
  emit(out, kind == PIECE_TOOL ? "'arguments':%s}\n\n" : "'text':%s}\n\n", job_said(job, kind));
  write_part_event(job, kind, true, out);
  write_item_event(job, kind, true, out);
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  static const char *const types[] = {[PIECE_REASONING] = "response.reasoning_text.delta",
                                      [PIECE_TEXT] = "response.output_text.delta",
                                      [PIECE_TOOL] = "response.function_call_arguments.delta"};
  if (piece->opens) {
    write_item_event(job, piece->kind, false, out);
    write_part_event(job, piece->kind, false, out);
  }
  open_content_event(job, piece->kind, types[piece->kind], out);
  emit(out, "'delta':%s", piece->text);
  if (piece->kind == PIECE_TEXT) {
    emit(out, ",'logprobs':");
    openai_write_logprobs(job, job->generated - piece->tokens, piece->tokens, out);
  }
  emit(out, "}\n\n");
  if (piece->closes) close_item(job, piece->kind, out);
}

static void close_stream(Job *job, Buffer *out) {
  open_event(job, job->finish == FINISH_LENGTH ? "response.incomplete" : "response.completed", out);
  emit(out, "'response':");
  write_whole(job, out);
  emit(out, "}\n\n");
}

static void fail_stream(Job *job, int status, const char *message, Buffer *out) {
  (void)status;
  open_event(job, "error", out);
  emit(out, "'code':'server_error','message':%s,'param':null}\n\n", message);
}

const Protocol OPENAI_RESPONSES = {.dialect = &OPENAI,
                                   .chat = true,
                                   .read = read_request,
                                   .open = open_stream,
                                   .piece = write_piece,
                                   .close = close_stream,
                                   .fail = fail_stream,
                                   .whole = write_whole};
