#include "mock/routes.h"

#include <string.h>

#include "base/clock.h"
#include "mock/auth.h"
#include "mock/conversation.h"
#include "mock/form.h"
#include "mock/json_body.h"
#include "mock/playback.h"
#include "mock/protocols/protocols.h"
#include "mock/request_log.h"
#include "mock/services.h"

/* A route has a protocol, or else a dialect and an answer that needs no model. */
typedef struct {
  const char *method;
  const char *path; /* one * matches a name */
  const Protocol *protocol;
  const Dialect *dialect;
  void (*answer)(Call *call, Buffer *out);
  bool open;                        /* it needs no credentials */
  const char *field;                /* tells apart the servers that share a path */
  const Conversation *conversation; /* over a WebSocket */
} Route;

// clang-format off
static const Route ROUTES[] = {
  {"POST", "/v1/chat/completions", .protocol = &OPENAI_CHAT},
  {"POST", "/v1/completions", .protocol = &OPENAI_COMPLETIONS},
  {"POST", "/v1/responses", .protocol = &OPENAI_RESPONSES},
  {"POST", "/v1/embeddings", .protocol = &OPENAI_EMBEDDINGS},
  {"POST", "/v1/audio/transcriptions", .protocol = &OPENAI_AUDIO},
  {"POST", "/v1/audio/translations", .protocol = &OPENAI_AUDIO},
  {"POST", "/v1/audio/speech", .protocol = &OPENAI_SPEECH},
  {"POST", "/v1/images/generations", .protocol = &OPENAI_IMAGES},
  {"POST", "/v1/rerank", .protocol = &RERANK},
  {"POST", "/rerank", .protocol = &RERANK},
  {"POST", "/openai/v1/chat/completions", .protocol = &AZURE_CHAT},
  {"POST", "/openai/deployments/*/chat/completions", .protocol = &AZURE_CHAT},
  {"POST", "/openai/deployments/*/completions", .protocol = &OPENAI_COMPLETIONS},
  {"POST", "/openai/deployments/*/embeddings", .protocol = &OPENAI_EMBEDDINGS},
  {"POST", "/v1/messages", .protocol = &ANTHROPIC_MESSAGES},
  {"POST", "/v1beta/models/*:streamGenerateContent", .protocol = &GEMINI_GENERATE},
  {"POST", "/v1beta/models/*:generateContent", .protocol = &GEMINI_GENERATE},
  {"POST", "/model/*/converse-stream", .protocol = &BEDROCK_CONVERSE},
  {"POST", "/model/*/converse", .protocol = &BEDROCK_CONVERSE},
  {"POST", "/model/*/invoke-with-response-stream", .protocol = &BEDROCK_INVOKE},
  {"POST", "/model/*/invoke", .protocol = &BEDROCK_INVOKE},
  {"POST", "/api/chat", .protocol = &OLLAMA_CHAT},
  {"POST", "/api/generate", .protocol = &OLLAMA_GENERATE},
  {"POST", "/completion", .protocol = &LLAMACPP_COMPLETION},
  {"POST", "/generate_stream", .protocol = &TGI_GENERATE},
  {"POST", "/generate", .protocol = &TGI_GENERATE, .field = "inputs"},
  {"POST", "/generate", .protocol = &SGLANG_GENERATE},
  {"POST", "/v2/models/*/generate_stream", .protocol = &TRITON_GENERATE},
  {"POST", "/v2/models/*/generate", .protocol = &TRITON_GENERATE},
  {"POST", "/mii/*", .protocol = &MII_GENERATE},
  {"GET", "/v1/realtime", NULL, &OPENAI, .conversation = &REALTIME},

  {"GET", "/v1/models", NULL, &OPENAI, .answer = service_models},
  {"GET", "/openai/v1/models", NULL, &OPENAI, .answer = service_models},
  {"GET", "/v1beta/models", NULL, &GEMINI, .answer = service_gemini_models},
  {"GET", "/api/tags", NULL, &OLLAMA, .answer = service_ollama_models},
  {"GET", "/api/version", NULL, &OLLAMA, .answer = service_info},
  {"GET", "/info", NULL, &TGI, .answer = service_info},
  {"GET", "/model_info", NULL, &OPENAI, .answer = service_info},
  {"GET", "/get_model_info", NULL, &OPENAI, .answer = service_info},
  {"GET", "/props", NULL, &LLAMACPP, .answer = service_info},

  {"POST", "/tokenize", NULL, &TGI, .answer = service_tgi_tokenize, .field = "inputs"},
  {"POST", "/tokenize", NULL, &OPENAI, .answer = service_tokenize},
  {"POST", "/v1/encode", NULL, &OPENAI, .answer = service_lmdeploy_encode},
  {"POST", "/detokenize", NULL, &OPENAI, .answer = service_detokenize},
  {"POST", "/apply-template", NULL, &LLAMACPP, .answer = service_apply_template},
  {"POST", "/v1/messages/count_tokens", NULL, &ANTHROPIC, .answer = anthropic_count_tokens},
  {"POST", "/v1beta/models/*:countTokens", NULL, &GEMINI, .answer = gemini_count_tokens},

  {"POST", "/v1/videos", NULL, &OPENAI, .answer = service_start_video},
  {"GET", "/v1/videos/*", NULL, &OPENAI, .answer = service_video},

  {"POST", "/reset_prefix_cache", NULL, &OPENAI, .answer = service_reset_cache},
  {"POST", "/flush_cache", NULL, &OPENAI, .answer = service_flush_cache},
  {"POST", "/slots/*", NULL, &LLAMACPP, .answer = service_reset_cache},
  {"POST", "/start_profile", NULL, &OPENAI, .answer = service_nothing},
  {"POST", "/stop_profile", NULL, &OPENAI, .answer = service_nothing},
  {"POST", "/auth/token", NULL, &OPENAI, .answer = auth_issue_token, .open = true},
  {"GET", "/metrics", NULL, &OPENAI, .answer = service_metrics, .open = true},
  {"GET", "/health", NULL, &OPENAI, .answer = service_nothing, .open = true},
  {"GET", "/healthz", NULL, &OPENAI, .answer = service_nothing, .open = true},
  {"GET", "/v2/health/ready", NULL, &OPENAI, .answer = service_nothing, .open = true},
};
// clang-format on

/* On a match, `name` is what the * stood for. */
static bool matches(const char *pattern, const char *path, char name[CALL_TEXT_BYTES]) {
  const char *star = strchr(pattern, '*');
  name[0] = '\0';
  if (!star) return strcmp(pattern, path) == 0;
  size_t before = (size_t)(star - pattern);
  size_t after = strlen(star + 1);
  size_t size = strlen(path);
  if (size <= before + after || size - before - after >= CALL_TEXT_BYTES) return false;
  if (strncmp(path, pattern, before) != 0 || strcmp(path + size - after, star + 1) != 0)
    return false;
  snprintf(name, CALL_TEXT_BYTES, "%.*s", (int)(size - before - after), path + before);
  return true;
}

/* The path below --base-path, or "" for one outside it. */
static const char *below_base(const char *path, const char *base) {
  if (!base) return path;
  base += strspn(base, "/");
  size_t size = strlen(base);
  while (size && base[size - 1] == '/') size--;
  if (size == 0) return path;
  return path[0] == '/' && strncmp(path + 1, base, size) == 0 ? path + 1 + size : "";
}

static const Route *find_route(Call *call) {
  const HttpRequest *http = call->http;
  const char *path = below_base(http->path.data, call->server->options.base_path);
  for (const Route *route = ROUTES; route < ROUTES + sizeof ROUTES / sizeof *ROUTES; route++) {
    if (!matches(route->path, path, call->name)) continue;
    if (route->field && !json_object_get(call->body, route->field)) continue;
    if (strcmp(route->method, http->method) == 0) return route;
    call_refuse(call, 405, "%s takes %s, not %s", http->path.data, route->method, http->method);
  }
  call_refuse(call, 404, "Not Found: %s %s", http->method, http->path.data);
  return NULL;
}

static void parse_body(Call *call) {
  const Buffer *body = &call->http->body;
  if (body->size == 0) return;
  const char *type = http_header(call->http, "content-type");
  if (type && strstr(type, "multipart/form-data")) {
    call->body = form_parse(type, body->data, body->size);
    if (!call->body) call_refuse(call, 400, "the body is not a well-formed multipart form");
    return;
  }
  json_error_t error;
  call->body = json_body_parse(body, &error);
  if (!call->body) call_refuse(call, 400, "the body is not JSON: %s", error.text);
}

static const Dialect *dialect_of(const Call *call, const Route *route) {
  if (!route) return &OPENAI;
  if (route->protocol) return route->protocol->dialect;
  return http_header(call->http, "anthropic-version") ? &ANTHROPIC : route->dialect;
}

static void check(Call *call, const Route *route) {
  const Server *server = call->server;
  if (call->arrived_ns - server->started_ns < server->options.startup_ns)
    call_refuse(call, 503, "Loading model");
  if (!route->open) auth_check_access(call, dialect_of(call, route));
  if (!route->protocol) return;
  auth_check_signature(call);
  if (!json_is_object(call->body)) call_refuse(call, 400, "the body must be a JSON object");
}

static void respond(Call *call, const Dialect *dialect) {
  Buffer *out = &call->server->out;
  ReplyHead head = {.status = call->refusal ? call->refusal : 200,
                    .content_type = call->content_type,
                    .retry_after_ns = call->server->options.retry_after_ns};
  if (call->refusal) {
    buffer_truncate(out, 0);
    dialect->write_error(out, call->refusal, call->complaint);
  }
  peer_start_body(call->peer, &head, out->size);
  if (strcmp(call->http->method, "HEAD") != 0) peer_write(call->peer, out->data, out->size);
  buffer_truncate(out, 0);
  peer_end(call->peer);
}

void routes_serve(void *user, Peer *peer, const HttpRequest *request) {
  Call call = {.server = user,
               .peer = peer,
               .http = request,
               .arrived_ns = clock_now_ns(),
               .content_type = "application/json"};
  parse_body(&call);
  const Route *route = find_route(&call);
  request_log_write(&call, route && route->protocol);
  bool playing = false;
  if (route) check(&call, route);
  if (route && !call.refusal) {
    if (route->protocol) playing = playback_start(&call, route->protocol);
    if (route->conversation) playing = conversation_open(&call, route->conversation);
    if (route->answer) route->answer(&call, &call.server->out);
  }
  if (!playing) respond(&call, dialect_of(&call, route));
  json_decref(call.body);
}
