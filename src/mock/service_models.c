/* Model lookups, in each server's shape. */
#include "mock/emit.h"
#include "mock/services.h"

/* The model's name at 0, then those of its adapters, then NULL. */
static const char *name_at(const Call *call, int at) {
  const Engine *engine = &call->server->engine;
  if (at > engine->adapter_count) return NULL;
  return at ? engine->adapters[at - 1].name : mock_options_model(engine->options);
}

void service_models(Call *call, Buffer *out) {
  bool anthropic = http_header(call->http, "anthropic-version") != NULL;
  emit(out, anthropic ? "{'has_more':false,'data':[" : "{'object':'list','data':[");
  const char *name;
  for (int at = 0; (name = name_at(call, at)); at++) {
    emit(out,
         anthropic ? "%r{'id':%s,'type':'model','lifecycle':'active','display_name':%s,"
                     "'created_at':'1970-01-01T00:00:00Z'}"
                   : "%r{'id':%s,'object':'model','created':0,'owned_by':'benchlua','root':%s,"
                     "'parent':%s,'max_model_len':%d}",
         at ? "," : "", name, name, at ? name_at(call, 0) : NULL,
         call->server->options.max_context);
  }
  emit(out, "]}");
}

void service_gemini_models(Call *call, Buffer *out) {
  emit(out, "{'models':[");
  const char *name;
  for (int at = 0; (name = name_at(call, at)); at++) {
    Buffer path = {0};
    buffer_printf(&path, "models/%s", name);
    emit(out, "%r{'name':%s,'inputTokenLimit':%d,", at ? "," : "", path.data,
         call->server->options.max_context);
    emit(out, "'supportedGenerationMethods':['generateContent','countTokens']}");
    buffer_free(&path);
  }
  emit(out, "]}");
}

void service_ollama_models(Call *call, Buffer *out) {
  emit(out, "{'models':[");
  const char *name;
  for (int at = 0; (name = name_at(call, at)); at++)
    emit(out, "%r{'name':%s,'model':%s,'size':0}", at ? "," : "", name, name);
  emit(out, "]}");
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
