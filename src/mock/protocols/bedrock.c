/* Bedrock's Converse and InvokeModel, in AWS's binary event stream. */
#include <arpa/inet.h>
#include <string.h>
#include <zlib.h>

#include "base/hash.h"
#include "frame/eventstream.h"
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

#define STREAM_TYPE "application/vnd.amazon.eventstream"

static const char *const STOP_REASONS[] = {
    [FINISH_LENGTH] = "max_tokens", [FINISH_STOP] = "end_turn", [FINISH_TOOL] = "tool_use"};

static void write_error(Buffer *out, int status, const char *message) {
  (void)status;
  emit(out, "{'message':%s}", message);
}

static const Dialect BEDROCK = {.write_error = write_error};

static void append_number(Buffer *out, size_t value) {
  buffer_append(out, &(uint32_t){htonl((uint32_t)value)}, 4);
}

static void append_checksum(Buffer *out, size_t start) {
  append_number(out, crc32(0, (Bytef *)out->data + start, (uInt)(out->size - start)));
}

/* Sends `payload` as one message of this kind ("event" or "exception"), and frees it. */
static void write_message(const char *kind, const char *type, Buffer *payload, Buffer *out) {
  Buffer headers = {0};
  buffer_printf(&headers, "%c:%s-type%c%c%c%s", (int)(strlen(kind) + strlen(":-type")), kind,
                EVENTSTREAM_STRING, 0, (int)strlen(type), type);
  buffer_printf(&headers, "%c:message-type%c%c%c%s", (int)strlen(":message-type"),
                EVENTSTREAM_STRING, 0, (int)strlen(kind), kind);
  size_t start = out->size;
  append_number(out, EVENTSTREAM_PRELUDE_BYTES + headers.size + payload->size +
                         EVENTSTREAM_CHECKSUM_BYTES);
  append_number(out, headers.size);
  append_checksum(out, start);
  buffer_append(out, headers.data, headers.size);
  buffer_append(out, payload->data, payload->size);
  append_checksum(out, start);
  buffer_free(&headers);
  buffer_free(payload);
}

static void fail_stream(Job *job, int status, const char *message, Buffer *out) {
  (void)job;
  Buffer payload = {0};
  write_error(&payload, status, message);
  write_message("exception", "internalServerException", &payload, out);
}

static void read_converse(Call *call, Job *job) {
  job_read_tools(job, call, json_object_get(json_object_get(call->body, "toolConfig"), "tools"));
  prompt_add_message(&job->prompt, "system", json_object_get(call->body, "system"));
  job_read_chat(job, call, "messages");
  job->max_tokens =
      call_count(call, json_object_get(call->body, "inferenceConfig"), "maxTokens", NOT_GIVEN);
  job->stream = strstr(call->http->path.data, "/converse-stream");
}

static void open_converse(Job *job, Buffer *out) {
  (void)job;
  Buffer event = {0};
  emit(&event, "{'role':'assistant'}");
  write_message("event", "messageStart", &event, out);
}

static void write_converse_piece(Job *job, const Piece *piece, Buffer *out) {
  static const char *const deltas[] = {
      [PIECE_REASONING] = "{'contentBlockIndex':%d,'delta':{'reasoningContent':{'text':%s}}}",
      [PIECE_TEXT] = "{'contentBlockIndex':%d,'delta':{'text':%s}}",
      [PIECE_TOOL] = "{'contentBlockIndex':%d,'delta':{'toolUse':{'input':%s}}}"};
  int index = job_part_index(job, piece->kind);
  Buffer event = {0};
  if (piece->opens && piece->kind == PIECE_TOOL) {
    emit(&event,
         "{'contentBlockIndex':%d,'start':{'toolUse':{'toolUseId':'tooluse_%l','name':%s}}}", index,
         job->number, job->tool);
    write_message("event", "contentBlockStart", &event, out);
  }
  emit(&event, deltas[piece->kind], index, piece->text);
  write_message("event", "contentBlockDelta", &event, out);
  if (!piece->closes) return;
  emit(&event, "{'contentBlockIndex':%d}", index);
  write_message("event", "contentBlockStop", &event, out);
}

/* inputTokens leaves out the cached ones. */
static void write_metadata(const Job *job, Buffer *out) {
  int cached = job->sequence.cached_tokens;
  emit(out, "'metrics':{'latencyMs':%l}", (job->due_ns - job->sequence.arrived_ns) / 1000000);
  if (!job->usage) return;
  emit(out,
       ",'usage':{'inputTokens':%d,'cacheReadInputTokens':%d,'outputTokens':%d,'totalTokens':%d}",
       job->input_tokens - cached, cached, job->generated, job->input_tokens + job->generated);
}

static void close_converse(Job *job, Buffer *out) {
  Buffer event = {0};
  emit(&event, "{'stopReason':%s}", STOP_REASONS[job->finish]);
  write_message("event", "messageStop", &event, out);
  emit(&event, "{");
  write_metadata(job, &event);
  emit(&event, "}");
  write_message("event", "metadata", &event, out);
}

static void write_converse_whole(Job *job, Buffer *out) {
  emit(out, "{'output':{'message':{'role':'assistant','content':[");
  if (job->reasoning_tokens)
    emit(out, "{'reasoningContent':{'reasoningText':{'text':%s}}},",
         job_said(job, PIECE_REASONING));
  if (job->tool) {
    emit(out, "{'toolUse':{'toolUseId':'tooluse_%l','name':%s,'input':%r}}", job->number, job->tool,
         job_said(job, PIECE_TOOL));
  } else {
    emit(out, "{'text':%s}", job_said(job, PIECE_TEXT));
  }
  emit(out, "]}},'stopReason':%s,", STOP_REASONS[job->finish]);
  write_metadata(job, out);
  emit(out, "}");
}

const Protocol BEDROCK_CONVERSE = {.dialect = &BEDROCK,
                                   .stream_type = STREAM_TYPE,
                                   .chat = true,
                                   .read = read_converse,
                                   .open = open_converse,
                                   .piece = write_converse_piece,
                                   .close = close_converse,
                                   .fail = fail_stream,
                                   .whole = write_converse_whole};

/* InvokeModel wraps the model's own protocol. */
static const Protocol *inner(const Job *job) {
  return json_object_get(job->body, "anthropic_version") ? &ANTHROPIC_MESSAGES : &OPENAI_CHAT;
}

static void read_invoke(Call *call, Job *job) {
  inner(job)->read(call, job);
  job->stream = strstr(call->http->path.data, "/invoke-with-response-stream");
}

/* Sends each JSON object among these server-sent events as a chunk, and frees them. */
static void write_chunks(Buffer *events, Buffer *out) {
  char *rest = events->data;
  for (const char *line; (line = strsep(&rest, "\n"));) {
    if (strncmp(line, "data: {", strlen("data: {")) != 0) continue;
    const char *json = line + strlen("data: ");
    Buffer chunk = {0};
    emit(&chunk, "{'bytes':'");
    unsigned char *text = (unsigned char *)buffer_reserve(&chunk, 2 * strlen(json) + 4);
    chunk.size += (size_t)bl_base64(text, json, (int)strlen(json));
    emit(&chunk, "'}");
    write_message("event", "chunk", &chunk, out);
  }
  buffer_free(events);
}

static void open_invoke(Job *job, Buffer *out) {
  Buffer events = {0};
  inner(job)->open(job, &events);
  write_chunks(&events, out);
}

static void write_invoke_piece(Job *job, const Piece *piece, Buffer *out) {
  Buffer events = {0};
  inner(job)->piece(job, piece, &events);
  if (piece->last) inner(job)->close(job, &events);
  write_chunks(&events, out);
}

static void write_invoke_whole(Job *job, Buffer *out) {
  inner(job)->whole(job, out);
}

const Protocol BEDROCK_INVOKE = {.dialect = &BEDROCK,
                                 .stream_type = STREAM_TYPE,
                                 .chat = true,
                                 .read = read_invoke,
                                 .open = open_invoke,
                                 .piece = write_invoke_piece,
                                 .fail = fail_stream,
                                 .whole = write_invoke_whole};
