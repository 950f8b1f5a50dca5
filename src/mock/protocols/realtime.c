/* /v1/realtime. OpenAI's conversation and vLLM's transcription share the path; only vLLM's client
 * names the model at the top of its session.update. */
#include <string.h>

#include "mock/conversation.h"
#include "mock/emit.h"

enum {
  TOKEN_BYTES = 960,       /* 20 ms of 16-bit sound at 24 kHz, in or out */
  BYTES_PER_MS = 48,       /* likewise */
  VLLM_TOKEN_BYTES = 2560, /* 80 ms at 16 kHz */
  VLLM_WORD_BYTES = 12800, /* 400 ms */
  DEFAULT_SILENCE_MS = 500,
};

typedef struct {
  Talk talk;
  bool transcribes, manual, text_only, speaking;
  int silence_ms, words;
  size_t heard_bytes, silent_bytes; /* since the last commit */
} Realtime;

static Realtime *session_of(const Job *job) {
  return (Realtime *)job->tunnel;
}

static void begin_event(const char *type, Buffer *out) {
  static int64_t events;
  emit(out, "{'type':%s,'event_id':'event_%l'", type, ++events);
}

static void write_error(const Talk *talk, const char *message, Buffer *out) {
  begin_event("error", out);
  emit(out,
       ((const Realtime *)talk)->transcribes
           ? ",'error':%s,'code':'processing_error'}\n"
           : ",'error':{'type':'invalid_request_error','message':%s}}\n",
       message);
}

static void fail(Job *job, int status, const char *message, Buffer *out) {
  (void)status;
  write_error(&session_of(job)->talk, message, out);
}

static void read_request(Call *call, Job *job) {
  Realtime *session = session_of(job);
  session->talk.reply = job;
  job->stream = true;
  job->max_tokens = session->transcribes ? 1 : call_count(call, call->body, "limit", NOT_GIVEN);
  if (json_object_get(call->body, "messages")) job_read_chat(job, call, "messages");
  size_t token_bytes = session->transcribes ? VLLM_TOKEN_BYTES : TOKEN_BYTES;
  prompt_add_media(&job->prompt, job->number, 1 + session->heard_bytes / token_bytes);
  session->heard_bytes = session->silent_bytes = 0;
}

static void open_response(Job *job, Buffer *out) {
  begin_event("response.created", out);
  emit(out, ",'response':{'id':'resp_%l','object':'realtime.response','status':'in_progress'}}\n",
       job->number);
}

static void begin_delta(const Job *job, const char *type, Buffer *out) {
  begin_event(type, out);
  emit(out,
       ",'response_id':'resp_%l','item_id':'item_%l','output_index':0,'content_index':0,'delta':",
       job->number, job->number);
}

static void write_piece(Job *job, const Piece *piece, Buffer *out) {
  bool speaks = !session_of(job)->text_only;
  begin_delta(job, speaks ? "response.output_audio_transcript.delta" : "response.output_text.delta",
              out);
  emit(out, "%s}\n", piece->text);
  if (!speaks) return;
  begin_delta(job, "response.output_audio.delta", out);
  size_t size = (size_t)piece->tokens * TOKEN_BYTES / 3 * 4;
  emit(out, "'");
  memset(buffer_reserve(out, size), 'A', size); /* silence, in base64 */
  out->size += size;
  emit(out, "'}\n");
}

static void write_done(Job *job, const char *status, const char *reason, Buffer *out) {
  begin_event("response.done", out);
  emit(out, ",'response':{'id':'resp_%l','object':'realtime.response','status':%s,", job->number,
       status);
  emit(out, reason ? "'status_details':{'type':%s,'reason':%s}," : "", status, reason);
  emit(out,
       "'usage':{'input_tokens':%d,'output_tokens':%d,'total_tokens':%d,"
       "'input_token_details':{'cached_tokens':%d}}}}\n",
       job->input_tokens, job->generated, job->input_tokens + job->generated,
       job->sequence.cached_tokens);
  session_of(job)->talk.reply = NULL;
}

static void close_response(Job *job, Buffer *out) {
  bool cut = job->finish == FINISH_LENGTH;
  write_done(job, cut ? "incomplete" : "completed", cut ? "max_output_tokens" : NULL, out);
}

static void write_word(Realtime *session, Buffer *out) {
  session->words++;
  emit(out, "{'type':'transcription.delta','delta':' word'}\n");
}

static void write_last_word(Job *job, const Piece *piece, Buffer *out) {
  (void)piece;
  write_word(session_of(job), out);
}

static void close_transcript(Job *job, Buffer *out) {
  Realtime *session = session_of(job);
  emit(out, "{'type':'transcription.done','text':'");
  for (int i = 0; i < session->words; i++) emit(out, " word");
  emit(out, "','usage':{'prompt_tokens':%d,'completion_tokens':%d,'total_tokens':%d}}\n",
       job->input_tokens, session->words, job->input_tokens + session->words);
  session->words = 0;
  session->talk.reply = NULL;
}

static const Protocol RESPONSE = {.stream_type = "lines",
                                  .read = read_request,
                                  .open = open_response,
                                  .piece = write_piece,
                                  .close = close_response,
                                  .fail = fail};
/* Its last word, which takes the time to a first token. */
static const Protocol TRANSCRIPT = {.stream_type = "lines",
                                    .read = read_request,
                                    .piece = write_last_word,
                                    .close = close_transcript,
                                    .fail = fail};

static void write_session(const char *type, Buffer *out) {
  begin_event(type, out);
  emit(out, ",'session':{'type':'realtime'}}\n");
}

static void greet(Talk *talk, Buffer *out) {
  ((Realtime *)talk)->silence_ms = DEFAULT_SILENCE_MS;
  write_session("session.created", out);
}

static void update_session(Realtime *session, Call *event, Buffer *out) {
  json_t *model = json_object_get(event->body, "model");
  json_t *given = json_object_get(event->body, "session");
  session->transcribes = !given;
  if (!given) {
    if (!json_is_string(model)) call_refuse(event, 400, "Missing required field: model");
    json_object_set(session->talk.memory, "model", model);
    return;
  }
  const json_t *input = json_object_get(json_object_get(given, "audio"), "input");
  const json_t *detection = json_object_get(input, "turn_detection");
  if (detection) session->manual = json_is_null(detection);
  session->silence_ms = call_count(event, detection, "silence_duration_ms", session->silence_ms);
  const char *output =
      json_string_value(json_array_get(json_object_get(given, "output_modalities"), 0));
  if (output) session->text_only = strcmp(output, "text") == 0;
  json_t *limit = json_object_get(given, "max_output_tokens");
  if (limit)
    json_object_set(session->talk.memory, "limit", json_is_integer(limit) ? limit : json_null());
  write_session("session.updated", out);
}

static void write_committed(Buffer *out) {
  begin_event("input_audio_buffer.committed", out);
  emit(out, ",'item_id':'item_0'}\n");
}

/* Only samples of 0 are silence. */
static void detect_turn(Realtime *session, Call *event, bool silent, size_t size, Buffer *out) {
  session->silent_bytes = silent ? session->silent_bytes + size : 0;
  bool ended = session->silent_bytes >= (size_t)session->silence_ms * BYTES_PER_MS;
  if (session->speaking ? !ended : silent) return;
  session->speaking = !silent;
  begin_event(silent ? "input_audio_buffer.speech_stopped" : "input_audio_buffer.speech_started",
              out);
  emit(out, ",'item_id':'item_0',%s:%d}\n", silent ? "audio_end_ms" : "audio_start_ms",
       (int)(session->heard_bytes / BYTES_PER_MS));
  if (!silent) return;
  write_committed(out);
  conversation_reply(&session->talk, event, &RESPONSE);
}

static void take_audio(Realtime *session, Call *event, Buffer *out) {
  const char *audio = call_text(event, event->body, "audio");
  if (!audio || !*audio) {
    call_refuse(event, 400, "Invalid audio data");
    return;
  }
  size_t size = strcspn(audio, "=") * 3 / 4;
  session->heard_bytes += size;
  if (session->transcribes) {
    while ((size_t)(session->words + 1) * VLLM_WORD_BYTES < session->heard_bytes)
      write_word(session, out);
  } else if (!session->manual) {
    detect_turn(session, event, !audio[strspn(audio, "A=")], size, out);
  }
}

static void add_item(Talk *talk, Call *event) {
  json_t *item = json_object_get(event->body, "item");
  if (!call_text(event, item, "type")) call_refuse(event, 400, "'item' needs a 'type'");
  if (!json_object_get(item, "role")) return;
  if (!json_object_get(talk->memory, "messages"))
    json_object_set_new(talk->memory, "messages", json_array());
  json_array_append(json_object_get(talk->memory, "messages"), item);
}

static void cancel(Talk *talk, Buffer *out) {
  if (talk->reply) {
    write_done(talk->reply, "cancelled", "client_cancelled", out);
    peer_drop_reply(talk->peer);
  } else {
    begin_event("error", out);
    emit(out, ",'error':{'type':'invalid_request_error','code':'response_cancel_not_active',"
              "'message':'Cancellation failed: no active response found'}}\n");
  }
}

static void hear(Talk *talk, Call *event, Buffer *out) {
  Realtime *session = (Realtime *)talk;
  const char *type = call_text(event, event->body, "type");
  if (strcmp(type, "input_audio_buffer.append") == 0) {
    take_audio(session, event, out);
  } else if (strcmp(type, "session.update") == 0) {
    update_session(session, event, out);
  } else if (strcmp(type, "input_audio_buffer.commit") == 0) {
    if (!session->transcribes) write_committed(out);
    if (call_flag(event, event->body, "final", false)) conversation_reply(talk, event, &TRANSCRIPT);
  } else if (strcmp(type, "conversation.item.create") == 0) {
    add_item(talk, event);
  } else if (strcmp(type, "response.create") == 0) {
    conversation_reply(talk, event, &RESPONSE);
  } else if (strcmp(type, "response.cancel") == 0) {
    cancel(talk, out);
  } else {
    call_refuse(event, 400, "Unknown event type: %s", type);
  }
}

const Conversation REALTIME = {sizeof(Realtime), greet, hear, write_error};
