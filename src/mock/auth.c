#include "mock/auth.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/rng.h"
#include "mock/emit.h"

enum { TOKEN_BYTES = 64 };
#define TOKEN_PREFIX "mock-"

static const char *credential(const Call *call, const char *key_header) {
  const char *key = key_header ? http_header(call->http, key_header) : NULL;
  if (key) return key;
  const char *header = http_header(call->http, "authorization");
  return header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0
             ? header + strlen("Bearer ")
             : "";
}

static void check_key(Call *call, const char *given) {
  const char *key = call->server->options.api_key;
  if (key && strcmp(given, key) != 0)
    call_refuse(call, 401, *given ? "Incorrect API key." : "No API key was sent.");
}

/* A token carries its own end and a check value, so the server keeps no list. */
static void spell_token(const Server *server, uint64_t expires_ns, char token[TOKEN_BYTES]) {
  snprintf(token, TOKEN_BYTES, TOKEN_PREFIX "%" PRIx64 "-%" PRIx64, expires_ns,
           rng_mix(server->token_secret ^ expires_ns));
}

static void check_token(Call *call, const char *given) {
  bool prefixed = strncmp(given, TOKEN_PREFIX, strlen(TOKEN_PREFIX)) == 0;
  uint64_t expires_ns = prefixed ? strtoull(given + strlen(TOKEN_PREFIX), NULL, 16) : 0;
  char token[TOKEN_BYTES];
  spell_token(call->server, expires_ns, token);
  if (strcmp(given, token) != 0) call_refuse(call, 401, "A token from POST /auth/token is needed.");
  if (expires_ns < (uint64_t)call->arrived_ns) call_refuse(call, 401, "The token has expired.");
}

void auth_check_access(Call *call, const Dialect *dialect) {
  const char *given = credential(call, dialect->key_header);
  (call->server->options.token_ttl_ns ? check_token : check_key)(call, given);
}

void auth_check_signature(Call *call) {
  const char *secret = call->server->options.signing_secret;
  if (!secret) return;
  unsigned char digest[32];
  const Buffer *body = &call->http->body;
  bl_hmac_sha256(secret, strlen(secret), body->data, body->size, digest);
  char hex[2 * sizeof digest + 1];
  for (size_t i = 0; i < sizeof digest; i++) snprintf(hex + 2 * i, 3, "%02x", digest[i]);
  const char *given = http_header(call->http, "x-signature");
  if (!given || strcasecmp(given, hex) != 0) {
    call_refuse(call, 403, "x-signature must be the HMAC-SHA256 of the body, in hex.");
  }
}

void auth_issue_token(Call *call, Buffer *out) {
  int64_t ttl_ns = call->server->options.token_ttl_ns;
  if (!ttl_ns) call_refuse(call, 404, "Tokens are issued only with --token-ttl.");
  check_key(call, credential(call, NULL));
  char token[TOKEN_BYTES];
  spell_token(call->server, (uint64_t)(call->arrived_ns + ttl_ns), token);
  emit(out, "{'access_token':%s,'token_type':'Bearer','expires_in':%f}", token,
       (double)ttl_ns / NS_PER_S);
}
