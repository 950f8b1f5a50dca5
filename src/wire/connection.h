/* How to reach a server: the libcurl settings that timed and blocking requests share. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

/* ffi:begin */
/* Any text may be NULL. */
typedef struct {
  const char *proxy; /* NULL: as the environment says; "": none */
  const char *unix_socket;
  const char *resolve; /* "host:port:address,address" */
  const char *plain;   /* "PORT ADDRESS...": the wire speaks HTTP/1.1 to these without libcurl */
  const char *cacert, *cert, *key;
  bool insecure, http2, tls;
} BlConnection;
/* ffi:end */

/* Readies libcurl on first use. Call it from the script thread. */
void connection_init_library(void);
/* libcurl copies the texts. `resolve` is the caller's to apply, since it must outlive the handle.
 */
void connection_configure(CURL *easy, const BlConnection *connection);
/* Sets the method and body; libcurl does not copy the body. */
void connection_set_request(CURL *easy, const char *method, const char *body, size_t body_size);
/* From lines that each end in "\n". */
struct curl_slist *connection_headers(const char *lines);
/* A copy that owns its texts. */
BlConnection connection_copy(const BlConnection *connection);
void connection_free(BlConnection *copy);
