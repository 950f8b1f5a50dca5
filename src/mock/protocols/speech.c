/* Text to speech. A token of the engine is 100 ms of silence, and a word takes four. */
#include <string.h>

#include "base/hash.h"
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

enum { RATE = 24000, TOKEN_BYTES = RATE / 10 * 2, TOKENS_PER_WORD = 4, MAX_INPUT_BYTES = 4 * 4096 };

static bool asks(const Job *job, const char *key, const char *value) {
  const char *text = json_string_value(json_object_get(job->body, key));
  return text && strcmp(text, value) == 0;
}

static void append_little_endian(Buffer *out, int value, int size) {
  for (int i = 0; i < size; i++) buffer_append(out, &(char){(char)(value >> 8 * i)}, 1);
}

static void write_header(Job *job, Buffer *out) {
  if (asks(job, "response_format", "pcm")) return;
  int size = job->output_tokens * TOKEN_BYTES;
  buffer_append_text(out, "RIFF");
  append_little_endian(out, size + 36, 4);
  buffer_append(out, "WAVEfmt \20\0\0\0\1\0\1\0", 16); /* PCM, one channel */
  append_little_endian(out, RATE, 4);
  append_little_endian(out, 2 * RATE, 4);
  buffer_append(out, "\2\0\20\0data", 8); /* two bytes, or 16 bits, to a sample */
  append_little_endian(out, size, 4);
}

static void write_samples(Job *job, const Piece *piece, Buffer *out) {
  static const char silence[TOKEN_BYTES];
  (void)job;
  for (int i = 0; i < piece->tokens; i++) buffer_append(out, silence, sizeof silence);
}

static void write_delta(Job *job, const Piece *piece, Buffer *out) {
  Buffer sound = {0};
  if (piece->opens) write_header(job, &sound);
  write_samples(job, piece, &sound);
  emit(out, "data: {'type':'speech.audio.delta','audio':'");
  unsigned char *text = (unsigned char *)buffer_reserve(out, 2 * sound.size);
  out->size += (size_t)bl_base64(text, sound.data, (int)sound.size);
  emit(out, "'}\n\n");
  buffer_free(&sound);
}

static void write_done(Job *job, Buffer *out) {
  (void)job;
  emit(out, "data: {'type':'speech.audio.done'}\n\ndata: [DONE]\n\n");
}

#define BARE_SOUND(type)                                                                           \
  {                                                                                                \
    .dialect = &OPENAI, .stream_type = (type), .bare = true, .open = write_header,                 \
    .piece = write_samples                                                                         \
  }

static const Protocol WAV = BARE_SOUND("audio/wav"), PCM = BARE_SOUND("audio/pcm");
static const Protocol EVENTS = {.dialect = &OPENAI,
                                .piece = write_delta,
                                .close = write_done,
                                .error_frame = OPENAI_ERROR_FRAME};

static void read_request(Call *call, Job *job) {
  const char *input = call_text(call, call->body, "input");
  const char *format = call_text(call, call->body, "response_format");
  bool pcm = asks(job, "response_format", "pcm");
  if (!input || !*input || strlen(input) > MAX_INPUT_BYTES) {
    call_refuse(call, 400, "'input' must be a text of 1 to %d bytes", MAX_INPUT_BYTES);
    return;
  }
  if (format && !pcm && strcmp(format, "wav") != 0)
    call_refuse(call, 400, "the mock's 'response_format' is wav or pcm");
  job_read_prompt(job, call, "input");
  int words = 1;
  for (const char *at = input + 1; *at; at++) words += *at != ' ' && at[-1] == ' ';
  job->max_tokens = TOKENS_PER_WORD * words;
  job->stream = job->sequence.skips_cache = true;
  job->protocol = asks(job, "stream_format", "sse") ? &EVENTS : pcm ? &PCM : &WAV;
}

/* It only chooses one of those above, which always stream. */
const Protocol OPENAI_SPEECH = {
    .dialect = &OPENAI, .stream_type = "audio/wav", .read = read_request};
