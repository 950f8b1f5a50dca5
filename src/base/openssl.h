/* OpenSSL's functions. Loading it would add a third to the time until a plain run's probe. */
#pragma once

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/library.h"

// clang-format off
#define OPENSSL_FUNCTIONS(EACH)                                                                    \
  EACH(ASN1_OCTET_STRING_free) EACH(BIO_clear_flags) EACH(BIO_free) EACH(BIO_get_data)             \
  EACH(BIO_meth_new) EACH(BIO_meth_set_ctrl) EACH(BIO_meth_set_read) EACH(BIO_meth_set_write)      \
  EACH(BIO_new) EACH(BIO_set_data) EACH(BIO_set_flags) EACH(BIO_up_ref) EACH(ERR_clear_error)      \
  EACH(ERR_peek_error) EACH(ERR_peek_last_error) EACH(ERR_reason_error_string)                     \
  EACH(EVP_DecodeBlock) EACH(EVP_DecodeFinal) EACH(EVP_DecodeInit) EACH(EVP_DecodeUpdate)          \
  EACH(EVP_ENCODE_CTX_free) EACH(EVP_ENCODE_CTX_new) EACH(EVP_EncodeBlock) EACH(EVP_sha256)        \
  EACH(HMAC) EACH(SHA1) EACH(SHA256) EACH(SSL_CTX_check_private_key) EACH(SSL_CTX_ctrl)            \
  EACH(SSL_CTX_free) EACH(SSL_CTX_get0_param) EACH(SSL_CTX_get_ex_data)                            \
  EACH(SSL_CTX_load_verify_file) EACH(SSL_CTX_new) EACH(SSL_CTX_sess_set_new_cb)                   \
  EACH(SSL_CTX_set_alpn_protos) EACH(SSL_CTX_set_ex_data) EACH(SSL_CTX_set_options)                \
  EACH(SSL_CTX_set_post_handshake_auth) EACH(SSL_CTX_set_verify) EACH(SSL_CTX_use_PrivateKey_file) \
  EACH(SSL_CTX_use_certificate_chain_file) EACH(SSL_SESSION_dup) EACH(SSL_SESSION_free)            \
  EACH(SSL_connect) EACH(SSL_ctrl) EACH(SSL_free) EACH(SSL_get_SSL_CTX) EACH(SSL_get_error)        \
  EACH(SSL_get_ex_data_X509_STORE_CTX_idx) EACH(SSL_get_verify_result) EACH(SSL_has_pending)       \
  EACH(SSL_new) EACH(SSL_read_ex) EACH(SSL_set_bio) EACH(SSL_set_session) EACH(SSL_write_ex)       \
  EACH(TLS_client_method) EACH(X509_STORE_CTX_get0_cert) EACH(X509_STORE_CTX_get_error)            \
  EACH(X509_STORE_CTX_get_ex_data) EACH(X509_VERIFY_PARAM_set1_host)                               \
  EACH(X509_VERIFY_PARAM_set1_ip_asc) EACH(X509_VERIFY_PARAM_set_flags)                            \
  EACH(X509_VERIFY_PARAM_set_hostflags) EACH(X509_check_host) EACH(X509_get_ext_by_NID)            \
  EACH(X509_verify_cert_error_string) EACH(a2i_IPADDRESS)
// clang-format on

typedef struct {
  OPENSSL_FUNCTIONS(LIBRARY_MEMBER)
} OpenSsl;

/* The first call loads it, which takes milliseconds, and ends the process if it cannot. */
const OpenSsl *openssl(void);

/* OpenSSL's own macros call these. */
#define BIO_clear_flags(...) openssl()->BIO_clear_flags(__VA_ARGS__)
#define BIO_set_flags(...) openssl()->BIO_set_flags(__VA_ARGS__)
#define SSL_CTX_ctrl(...) openssl()->SSL_CTX_ctrl(__VA_ARGS__)
#define SSL_CTX_get_ex_data(...) openssl()->SSL_CTX_get_ex_data(__VA_ARGS__)
#define SSL_CTX_set_ex_data(...) openssl()->SSL_CTX_set_ex_data(__VA_ARGS__)
#define SSL_ctrl(...) openssl()->SSL_ctrl(__VA_ARGS__)
