/* libcurl's functions, which are there once bl_libcurl_load has succeeded. */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#include "base/library.h"

/* ffi:begin */
/* Returns NULL, or why it cannot be loaded. */
const char *bl_libcurl_load(void);
/* That of the loaded library; until then, the one that the program was built against. */
const char *bl_libcurl_version(void);
/* If not, HTTP/2 without TLS takes a new connection for each request. */
bool bl_libcurl_reuses_plain_http2(void);
/* ffi:end */

/* curl.h wraps these in macros. */
#undef curl_easy_getinfo
#undef curl_easy_setopt
#undef curl_multi_setopt

// clang-format off
#define LIBCURL_FUNCTIONS(EACH)                                                                    \
  EACH(curl_easy_cleanup) EACH(curl_easy_duphandle) EACH(curl_easy_getinfo) EACH(curl_easy_init)   \
  EACH(curl_easy_setopt) EACH(curl_easy_strerror) EACH(curl_multi_add_handle)                      \
  EACH(curl_multi_cleanup) EACH(curl_multi_info_read) EACH(curl_multi_init)                        \
  EACH(curl_multi_perform) EACH(curl_multi_poll) EACH(curl_multi_remove_handle)                    \
  EACH(curl_multi_setopt) EACH(curl_multi_socket_action) EACH(curl_slist_append)                   \
  EACH(curl_slist_free_all) EACH(curl_version_info)
// clang-format on

typedef struct {
  LIBCURL_FUNCTIONS(LIBRARY_MEMBER)
} Libcurl;

extern Libcurl libcurl;
