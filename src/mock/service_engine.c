/* The engine's counters and controls. */
#include <math.h>
#include <string.h>

#include "mock/emit.h"
#include "mock/services.h"

static void write_type(const char *name, Buffer *out) {
  emit(out, "# TYPE vllm:%r %r\n", name, strstr(name, "_total") ? "counter" : "gauge");
}

static void write_metric(const Call *call, const char *name, double value, Buffer *out) {
  write_type(name, out);
  emit(out, "vllm:%r{model_name=%s} ", name, mock_options_model(&call->server->options));
  buffer_printf(out, "%.15g\n", value);
}

/* Every chunk after the first stands for one draft. Of its tokens, one is the model's own and the
 * others were accepted; one more was drafted and rejected. */
static void write_spec_decode(const Call *call, Buffer *out) {
  const MockOptions *options = &call->server->options;
  const EngineTotals *totals = &call->server->engine.totals;
  int drafted = options->tokens_per_chunk;
  write_metric(call, "spec_decode_num_drafts_total", (double)totals->drafts, out);
  write_metric(call, "spec_decode_num_draft_tokens_total", (double)totals->drafts * drafted, out);
  write_metric(call, "spec_decode_num_accepted_tokens_total", (double)totals->accepted_tokens, out);
  const char *name = "spec_decode_num_accepted_tokens_per_pos_total";
  write_type(name, out);
  for (int position = 0; position < drafted && position < ENGINE_DRAFT_POSITIONS; position++) {
    emit(out, "vllm:%r{model_name=%s,position='%d'} %l\n", name, mock_options_model(options),
         position, totals->accepted_at[position]);
  }
}

static double kv_usage(const Engine *engine) {
  int limit = engine->options->kv_tokens;
  return limit ? fmin(1, (double)engine->kv_tokens / limit) : prefix_cache_usage(engine->cache);
}

void service_metrics(Call *call, Buffer *out) {
  const Engine *engine = &call->server->engine;
  const EngineTotals *totals = &engine->totals;
  call->content_type = "text/plain; version=0.0.4; charset=utf-8";
  write_metric(call, "num_requests_running", engine->running, out);
  write_metric(call, "num_requests_waiting", engine->waiting, out);
  write_metric(call, "kv_cache_usage_perc", kv_usage(engine), out);
  write_metric(call, "prefix_cache_queries_total", (double)totals->prompt_tokens, out);
  write_metric(call, "prefix_cache_hits_total", (double)totals->cached_tokens, out);
  write_metric(call, "prompt_tokens_total", (double)totals->prompt_tokens, out);
  write_metric(call, "generation_tokens_total", (double)totals->generated_tokens, out);
  write_metric(call, "request_success_total", (double)totals->finished, out);
  write_metric(call, "num_preemptions_total", (double)totals->preemptions, out);
  if (call->server->options.spec_decode) write_spec_decode(call, out);
}

void service_reset_cache(Call *call, Buffer *out) {
  prefix_cache_reset(call->server->engine.cache);
  emit(out, "{'success':true}");
}

/* SGLang will not flush under load. */
void service_flush_cache(Call *call, Buffer *out) {
  if (call->server->engine.running) {
    call_refuse(call, 400, "The cache is not flushed while requests are running.");
  } else {
    service_reset_cache(call, out);
  }
}

void service_nothing(Call *call, Buffer *out) {
  (void)call;
  emit(out, "{'status':'ok'}");
}
