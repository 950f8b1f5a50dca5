/* Certificates are checked as libcurl checks them, so that both links trust the same servers. */
#include "wire/link/tls_context.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/openssl.h"
#include "wire/link/trust.h"

/* A copy, since OpenSSL withdraws a session when its own connection fails. */
static int keep_session(SSL *ssl, SSL_SESSION *session) {
  TlsContext *context = SSL_CTX_get_app_data(openssl()->SSL_get_SSL_CTX(ssl));
  openssl()->SSL_SESSION_free(context->session);
  context->session = openssl()->SSL_SESSION_dup(session);
  return 0;
}

/* A certificate with no alternative names may have an IP address as its common name. */
static int verify(int passed, X509_STORE_CTX *store) {
  if (passed || openssl()->X509_STORE_CTX_get_error(store) != X509_V_ERR_IP_ADDRESS_MISMATCH)
    return passed;
  const SSL *ssl =
      openssl()->X509_STORE_CTX_get_ex_data(store, openssl()->SSL_get_ex_data_X509_STORE_CTX_idx());
  const TlsContext *context = SSL_CTX_get_app_data(openssl()->SSL_get_SSL_CTX(ssl));
  X509 *certificate = openssl()->X509_STORE_CTX_get0_cert(store);
  return openssl()->X509_get_ext_by_NID(certificate, NID_subject_alt_name, -1) < 0 &&
         openssl()->X509_check_host(certificate, context->host, 0, X509_CHECK_FLAG_NO_WILDCARDS,
                                    NULL) == 1;
}

static bool refuse(TlsContext *context, Cause cause, const char *what, const char *name) {
  const char *reason = openssl()->ERR_reason_error_string(openssl()->ERR_peek_last_error());
  context->cause = cause;
  buffer_printf(&context->message, "cannot use %s %s: %s", what, name,
                reason ? reason : "it is unreadable");
  return false;
}

static bool set_trust(TlsContext *context, const BlRoute *route) {
  X509_VERIFY_PARAM *checks = openssl()->SSL_CTX_get0_param(context->shared);
  const char *bundle = trust_bundle(route);
  openssl()->SSL_CTX_set_verify(context->shared, SSL_VERIFY_PEER, verify);
  openssl()->X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  openssl()->X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  bool named = context->host_is_address
                   ? openssl()->X509_VERIFY_PARAM_set1_ip_asc(checks, context->host)
                   : openssl()->X509_VERIFY_PARAM_set1_host(checks, context->host, 0);
  if (!named) return refuse(context, CAUSE_CERTIFICATE, "the host's name", context->host);
  return !bundle || openssl()->SSL_CTX_load_verify_file(context->shared, bundle) ||
         refuse(context, CAUSE_CERTIFICATE, "the CA certificates in", bundle);
}

static bool set_identity(TlsContext *context, const BlRoute *route) {
  const char *key = route->key ? route->key : route->cert;
  if (!openssl()->SSL_CTX_use_certificate_chain_file(context->shared, route->cert)) {
    return refuse(context, CAUSE_CLIENT_CERTIFICATE, "the client certificate", route->cert);
  }
  openssl()->SSL_CTX_set_post_handshake_auth(context->shared, 1);
  return (openssl()->SSL_CTX_use_PrivateKey_file(context->shared, key, SSL_FILETYPE_PEM) &&
          openssl()->SSL_CTX_check_private_key(context->shared)) ||
         refuse(context, CAUSE_CLIENT_CERTIFICATE, "the key", key);
}

static bool configure(TlsContext *context, const BlRoute *route) {
  static const unsigned char PROTOCOLS[] = "\x08http/1.1";
  SSL_CTX *shared = context->shared;
  if (!shared) return refuse(context, CAUSE_INTERNAL, "OpenSSL for", context->host);
  SSL_CTX_set_app_data(shared, context);
  /* HTTP's own framing shows a cut reply, and many servers close without TLS's goodbye. */
  openssl()->SSL_CTX_set_options(shared, SSL_OP_ALL | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(shared, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(shared, 1);
  openssl()->SSL_CTX_set_alpn_protos(shared, PROTOCOLS, sizeof PROTOCOLS - 1);
  SSL_CTX_set_session_cache_mode(shared, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
  openssl()->SSL_CTX_sess_set_new_cb(shared, keep_session);
  return (route->insecure || set_trust(context, route)) &&
         (!route->cert || set_identity(context, route));
}

TlsContext *tls_context_new(const BlRoute *route) {
  TlsContext *context = xcalloc(1, sizeof *context);
  /* A certificate names neither an IPv6 zone nor the root's dot. */
  size_t size = strcspn(route->host, "%");
  context->host = xstrndup(route->host, size - (size && route->host[size - 1] == '.'));
  ASN1_OCTET_STRING *address = openssl()->a2i_IPADDRESS(context->host);
  context->host_is_address = address;
  openssl()->ASN1_OCTET_STRING_free(address);
  context->shared = openssl()->SSL_CTX_new(openssl()->TLS_client_method());
  if (!configure(context, route)) {
    openssl()->SSL_CTX_free(context->shared);
    context->shared = NULL;
  }
  openssl()->ERR_clear_error();
  return context;
}

void tls_context_free(TlsContext *context) {
  if (!context) return;
  openssl()->SSL_SESSION_free(context->session);
  openssl()->BIO_free(context->reader);
  openssl()->SSL_CTX_free(context->shared);
  buffer_free(&context->message);
  free(context->host);
  free(context);
}
