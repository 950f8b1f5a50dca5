/* Routes that answer at once, without the model. Each writes its reply or refuses the call. */
#pragma once

#include "mock/call.h"

/* service_models.c */
void service_models(Call *call, Buffer *out);
void service_gemini_models(Call *call, Buffer *out);
void service_ollama_models(Call *call, Buffer *out);
void service_info(Call *call, Buffer *out);

/* service_tokens.c */
void service_tokenize(Call *call, Buffer *out);
void service_tgi_tokenize(Call *call, Buffer *out);
void service_lmdeploy_encode(Call *call, Buffer *out);
void service_detokenize(Call *call, Buffer *out);
void service_apply_template(Call *call, Buffer *out);

/* service_engine.c */
void service_metrics(Call *call, Buffer *out);
void service_reset_cache(Call *call, Buffer *out);
void service_flush_cache(Call *call, Buffer *out);
void service_nothing(Call *call, Buffer *out);

/* service_videos.c */
void service_start_video(Call *call, Buffer *out);
void service_video(Call *call, Buffer *out);
