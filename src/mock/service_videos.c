/* Video jobs. A job's id carries the time at which it is done, so the server keeps no list. */
#include <stdlib.h>
#include <string.h>

#include "mock/emit.h"
#include "mock/services.h"

enum { STEPS = 50 };
#define ID_PREFIX "video_"

static void write_job(Buffer *out, int64_t done_ns, const char *status) {
  emit(out, "{'id':'" ID_PREFIX "%l','object':'video','status':%s}", done_ns, status);
}

void service_start_video(Call *call, Buffer *out) {
  const MockOptions *options = &call->server->options;
  if (!call_text(call, call->body, "prompt")) call_refuse(call, 400, "'prompt' is required");
  write_job(out, call->arrived_ns + options->ttft_ns + STEPS * options->itl_ns, "queued");
}

void service_video(Call *call, Buffer *out) {
  bool prefixed = strncmp(call->name, ID_PREFIX, strlen(ID_PREFIX)) == 0;
  char *end = call->name;
  int64_t done_ns = prefixed ? strtoll(call->name + strlen(ID_PREFIX), &end, 10) : 0;
  if (*end || done_ns <= 0) call_refuse(call, 404, "There is no such video.");
  write_job(out, done_ns, call->arrived_ns < done_ns ? "in_progress" : "completed");
}
