/* Model lookups, in each server's shape. */
#include "mock/emit.h"
#include "mock/services.h"

typedef void ModelWriter(const MockOptions *options, const char *name, bool adapter, Buffer *out);

static void list_models(const Server *server, ModelWriter *write, Buffer *out) {
  write(&server->options, mock_options_model(&server->options), false, out);
  for (int i = 0; i < server->engine.adapter_count; i++) {
    emit(out, ",");
    write(&server->options, server->engine.adapters[i].name, true, out);
  }
}

static void write_openai_model(const MockOptions *options, const char *name, bool adapter,
                               Buffer *out) {
  emit(out,
       "{'id':%s,'object':'model','created':0,'owned_by':'benchlua','root':%s,'parent':%s,'max_"
       "model_len':%d}",
       name, name, adapter ? mock_options_model(options) : NULL, options->max_context);
}

static void write_anthropic_model(const MockOptions *options, const char *name, bool adapter,
                                  Buffer *out) {
  (void)options, (void)adapter;
  emit(out,
       "{'id':%s,'type':'model','lifecycle':'active','display_name':%s,'created_at':'1970-01-01T00:"
       "00:00Z'}",
       name, name);
}

static void write_gemini_model(const MockOptions *options, const char *name, bool adapter,
                               Buffer *out) {
  (void)adapter;
  Buffer path = {0};
  buffer_printf(&path, "models/%s", name);
  emit(out,
       "{'name':%s,'inputTokenLimit':%d,'supportedGenerationMethods':['generateContent','"
       "countTokens']}",
       path.data, options->max_context);
  buffer_free(&path);
}

static void write_ollama_model(const MockOptions *options, const char *name, bool adapter,
                               Buffer *out) {
  (void)options, (void)adapter;
  emit(out, "{'name':%s,'model':%s,'size':0}", name, name);
}

void service_models(Call *call, Buffer *out) {
  bool anthropic = http_header(call->http, "anthropic-version") != NULL;
  emit(out, anthropic ? "{'has_more':false,'data':[" : "{'object':'list','data':[");
  list_models(call->server, anthropic ? write_anthropic_model : write_openai_model, out);
  emit(out, "]}");
}

static void write_model_list(const Call *call, ModelWriter *write, Buffer *out) {
  emit(out, "{'models':[");
  list_models(call->server, write, out);
  emit(out, "]}");
}

void service_gemini_models(Call *call, Buffer *out) {
  write_model_list(call, write_gemini_model, out);
}

void service_ollama_models(Call *call, Buffer *out) {
  write_model_list(call, write_ollama_model, out);
}

/* The fields of TGI's /info, SGLang's /model_info and llama.cpp's /props do not clash. */
void service_info(Call *call, Buffer *out) {
  const MockOptions *options = &call->server->options;
  const char *model = mock_options_model(options);
  emit(out,
       "{'version':'mock','model_id':%s,'max_total_tokens':%d,'model_path':%s,'tokenizer_path':%s,"
       "'is_generation':true,'total_slots':%d,'default_generation_settings':{'n_ctx':%d}}",
       model, options->max_context, model, model, options->capacity ? options->capacity : 1,
       options->max_context);
}
