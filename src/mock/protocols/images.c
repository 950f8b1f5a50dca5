/* Image generation. A token of the engine is a step of denoising, and every image is one pixel. */
#include "mock/emit.h"
#include "mock/protocols/protocols.h"

enum { STEPS = 20, MAX_IMAGES = 10, MAX_PARTIALS = 3 };

#define PIXEL                                                                                      \
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
#define FEATURES "'background':'opaque','output_format':'png','quality':'low','size':'1024x1024'"

static int asked(const Job *job, const char *key, int absent) {
  const json_t *value = json_object_get(job->body, key);
  return json_is_integer(value) ? (int)json_integer_value(value) : absent;
}

static void read_request(Call *call, Job *job) {
  job_read_prompt(job, call, "prompt");
  int images = call_count(call, call->body, "n", 1);
  if (images < 1 || images > MAX_IMAGES) call_refuse(call, 400, "'n' must be 1 to %d", MAX_IMAGES);
  if (call_count(call, call->body, "partial_images", 0) > MAX_PARTIALS)
    call_refuse(call, 400, "'partial_images' must be 0 to %d", MAX_PARTIALS);
  job->stream = call_flag(call, call->body, "stream", false);
  job->max_tokens = STEPS;
  job->sequence.skips_cache = true;
}

static void open_event(const Job *job, const char *type, Buffer *out) {
  emit(out, "event: image_generation.%r\ndata: {'type':'image_generation.%r',", type, type);
  emit(out, "'created_at':%l,'b64_json':'" PIXEL "'," FEATURES, job->created_s);
}

/* The first partial image comes with the first step, and the others evenly after it. */
static void write_partials(Job *job, const Piece *piece, Buffer *out) {
  (void)piece;
  int partials = asked(job, "partial_images", 0);
  while (job->events < partials && job->events * job->output_tokens < job->generated * partials) {
    open_event(job, "partial_image", out);
    emit(out, ",'partial_image_index':%d}\n\n", job->events++);
  }
}

/* The event must have a usage, and a diffusion model has no tokens to count. */
static void write_completed(Job *job, Buffer *out) {
  for (int i = 0; i < asked(job, "n", 1); i++) {
    open_event(job, "completed", out);
    emit(out, ",'usage':{'input_tokens':0,'output_tokens':0,'total_tokens':0,"
              "'input_tokens_details':{'image_tokens':0,'text_tokens':0}}}\n\n");
  }
}

static void write_whole(Job *job, Buffer *out) {
  emit(out, "{'created':%l," FEATURES ",'data':[", job->created_s);
  for (int i = 0; i < asked(job, "n", 1); i++)
    emit(out, "%r{'b64_json':'" PIXEL "'}", i ? "," : "");
  emit(out, "]}");
}

const Protocol OPENAI_IMAGES = {.dialect = &OPENAI,
                                .read = read_request,
                                .piece = write_partials,
                                .close = write_completed,
                                .whole = write_whole};
