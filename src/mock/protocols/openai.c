/* OpenAI's completions and chat, with the fields that vLLM, SGLang, LMDeploy and Azure add. */
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

static const char *const FINISH_REASONS[] = {
    [FINISH_LENGTH] = "length", [FINISH_STOP] = "stop", [FINISH_TOOL] = "tool_calls"};

static void write_error(Buffer *out, int status, const char *message) {
  const char *type = status >= 500 ? "server_error" : "invalid_request_error";
  const char *code = status == 401 ? "invalid_api_key" : NULL;
  if (status == 429) type = code = "rate_limit_exceeded";
  emit(out, "{'error':{'message':%s,'type':%s,'param':null,'code':%s}}", message, type, code);
}

const Dialect OPENAI = {.key_header = "api-key", .write_error = write_error};

static void read_common(Call *call, Job *job) {
  const json_t *body = call->body;
  const json_t *stream_options = json_object_get(body, "stream_options");
  job->stream = call_flag(call, body, "stream", false);
  job->usage = !job->stream || call_flag(call, stream_options, "include_usage", false);
  job->running_usage =
      job->usage && call_flag(call, stream_options, "continuous_usage_stats", false);
  job->max_tokens = call_count(call, body, "max_completion_tokens",
                               call_count(call, body, "max_tokens", NOT_GIVEN));
  job->min_tokens =
      call_count(call, body, "min_tokens", call_count(call, body, "min_new_tokens", 0));
  job->ignore_eos = call_flag(call, body, "ignore_eos", false);
  job->sequence.skips_cache = !call_flag(call, body, "cache_prompt", true);
  if (json_is_object(stream_options) && !job->stream)
    call_refuse(call, 400, "'stream_options' needs 'stream': true");
  if (call_count(call, body, "n", 1) != 1)
    call_refuse(call, 400, "the mock serves one choice: 'n' must be 1");
}

static void write_envelope(const Job *job, Buffer *out) {
  const char *object = job->stream ? "chat.completion.chunk" : "chat.completion";
  emit(out, "%r{'id':'%r-%l','object':'%r','created':%l,'model':%s,'choices':[",
       job->stream ? "data: " : "", job->protocol->chat ? "chatcmpl" : "cmpl", job->number,
       job->protocol->chat ? object : "text_completion", job->created_s, job->model);
}

static void write_usage(const Job *job, Buffer *out) {
  emit(out,
       ",'usage':{'prompt_tokens':%d,'completion_tokens':%d,'total_tokens':%d,"
       "'prompt_tokens_details':{'cached_tokens':%d},'completion_tokens_details':{'reasoning_"
       "tokens':%d}}",
       job->input_tokens, job->generated, job->input_tokens + job->generated,
       job->sequence.cached_tokens,
       job->generated < job->reasoning_tokens ? job->generated : job->reasoning_tokens);
}

/* Closes the only choice, and its chunk or body. */
static void end_choice(const Job *job, bool finished, Buffer *out) {
  emit(out, ",'finish_reason':%s}]", finished ? FINISH_REASONS[job->finish] : NULL);
  if (job->stream ? job->running_usage : job->usage) {
    write_usage(job, out);
  } else if (job->usage) {
    emit(out, ",'usage':null");
  }
  emit(out, job->stream ? "}\n\n" : "}");
}

static void close_stream(Job *job, Buffer *out) {
  if (job->usage) {
    write_envelope(job, out);
    emit(out, "]");
    write_usage(job, out);
    emit(out, "}\n\n");
  }
  emit(out, "data: [DONE]\n\n");
}

static void read_completion(Call *call, Job *job) {
  read_common(call, job);
  job->logprobs = call_count(call, call->body, "logprobs", NOT_GIVEN);
  job_read_prompt(job, call, "prompt");
}

static void write_completion_logprobs(const Job *job, int first, Buffer *out) {
  emit(out, "{'tokens':[");
  for (int at = first; at < job->generated; at++)
    emit(out, "%r%s", at > first ? "," : "", job_word(job, at));
  emit(out, "],'token_logprobs':[");
  for (int at = first; at < job->generated; at++)
    emit(out, "%r%f", at > first ? "," : "", CHOSEN_LOGPROB);
  emit(out, "],'top_logprobs':[");
  for (int at = first; at < job->generated; at++) {
    emit(out, "%r{%s:%f", at > first ? "," : "", job_word(job, at), CHOSEN_LOGPROB);
    for (int rank = 1; rank < job->logprobs; rank++)
      emit(out, ",' other%d':%f", rank, CHOSEN_LOGPROB * (rank + 1));
    emit(out, "}");
  }
  emit(out, "]}");
}

static void write_completion(const Job *job, const char *text, int tokens, Buffer *out) {
  write_envelope(job, out);
  emit(out, "{'index':0,'text':%s,'logprobs':", text);
  if (job->logprobs == NOT_GIVEN) {
    emit(out, "null");
  } else {
    write_completion_logprobs(job, job->generated - tokens, out);
  }
  end_choice(job, job->generated == job->output_tokens, out);
}

static void completion_piece(Job *job, const Piece *piece, Buffer *out) {
  write_completion(job, piece->text, piece->tokens, out);
}

static void completion_whole(Job *job, Buffer *out) {
  write_completion(job, job_said(job, PIECE_TEXT), job->generated, out);
}

const Protocol OPENAI_COMPLETIONS = {.dialect = &OPENAI,
                                     .read = read_completion,
                                     .piece = completion_piece,
                                     .close = close_stream,
                                     .error_frame = OPENAI_ERROR_FRAME,
                                     .whole = completion_whole};

static void read_chat(Call *call, Job *job) {
  read_common(call, job);
  if (call_flag(call, call->body, "logprobs", false))
    job->logprobs = call_count(call, call->body, "top_logprobs", 0);
  job_read_tools(job, call, json_object_get(call->body, "tools"));
  job_read_chat(job, call, "messages");
}

void openai_write_logprobs(const Job *job, int first, int count, Buffer *out) {
  emit(out, "[");
  for (int at = first; job->logprobs != NOT_GIVEN && at < first + count; at++) {
    const char *word = job_word(job, at);
    emit(out, "%r{'token':%s,'logprob':%f,'bytes':[],'top_logprobs':[", at > first ? "," : "", word,
         CHOSEN_LOGPROB);
    if (job->logprobs > 0) emit(out, "{'token':%s,'logprob':%f,'bytes':[]}", word, CHOSEN_LOGPROB);
    for (int rank = 1; rank < job->logprobs; rank++) {
      emit(out, ",{'token':' other%d','logprob':%f,'bytes':[]}", rank, CHOSEN_LOGPROB * (rank + 1));
    }
    emit(out, "]}");
  }
  emit(out, "]");
}

/* Closes the delta or message, whose content is the last `tokens` generated. */
static void end_message(const Job *job, int tokens, bool finished, Buffer *out) {
  if (job->logprobs == NOT_GIVEN || tokens == 0) {
    emit(out, "},'logprobs':null");
  } else {
    emit(out, "},'logprobs':{'content':");
    openai_write_logprobs(job, job->generated - tokens, tokens, out);
    emit(out, "}");
  }
  end_choice(job, finished, out);
}

static void chat_open(Job *job, Buffer *out) {
  write_envelope(job, out);
  emit(out, "{'index':0,'delta':{'role':'assistant','content':''");
  end_message(job, 0, false, out);
}

static void write_tool_call(const Job *job, const char *arguments, Buffer *out) {
  emit(out,
       "'tool_calls':[{%r'id':'call_%l','type':'function','function':{'name':%s,'arguments':%s}}]",
       job->stream ? "\"index\":0," : "", job->number, job->tool, arguments);
}

static void chat_piece(Job *job, const Piece *piece, Buffer *out) {
  write_envelope(job, out);
  emit(out, "{'index':0,'delta':{");
  if (piece->kind != PIECE_TOOL) {
    emit(out, piece->kind == PIECE_TEXT ? "'content':%s" : "'reasoning_content':%s", piece->text);
  } else if (piece->opens) {
    write_tool_call(job, piece->text, out);
  } else {
    emit(out, "'tool_calls':[{'index':0,'function':{'arguments':%s}}]", piece->text);
  }
  end_message(job, piece->kind == PIECE_TEXT ? piece->tokens : 0, false, out);
}

static void chat_close(Job *job, Buffer *out) {
  write_envelope(job, out);
  emit(out, "{'index':0,'delta':{");
  end_message(job, 0, true, out);
  close_stream(job, out);
}

static void chat_whole(Job *job, Buffer *out) {
  write_envelope(job, out);
  emit(out, "{'index':0,'message':{'role':'assistant','content':%s",
       job->tool ? NULL : job_said(job, PIECE_TEXT));
  if (job->reasoning_tokens) emit(out, ",'reasoning_content':%s", job_said(job, PIECE_REASONING));
  if (job->tool) {
    emit(out, ",");
    write_tool_call(job, job_said(job, PIECE_TOOL), out);
  }
  end_message(job, job->tool ? 0 : job->generated - job->reasoning_tokens, true, out);
}

const Protocol OPENAI_CHAT = {.dialect = &OPENAI,
                              .chat = true,
                              .read = read_chat,
                              .open = chat_open,
                              .piece = chat_piece,
                              .close = chat_close,
                              .error_frame = OPENAI_ERROR_FRAME,
                              .whole = chat_whole};

/* Azure opens with a chunk that has no choices and is not the usage chunk. */
static void azure_open(Job *job, Buffer *out) {
  emit(out, "data: {'id':'','object':'','created':0,'model':'','choices':[],"
            "'prompt_filter_results':[{'prompt_index':0,'content_filter_results':{}}]}\n\n");
  chat_open(job, out);
}

const Protocol AZURE_CHAT = {.dialect = &OPENAI,
                             .chat = true,
                             .read = read_chat,
                             .open = azure_open,
                             .piece = chat_piece,
                             .close = chat_close,
                             .error_frame = OPENAI_ERROR_FRAME,
                             .whole = chat_whole};
