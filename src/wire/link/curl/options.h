/* A route and a request as libcurl's settings, for timed and blocking requests alike. */
#pragma once

#include <curl/curl.h>

#include "wire/route.h"

/* ffi:begin */
const char *bl_curl_version(void);
/* If not, HTTP/2 without TLS takes a new connection for each request. */
bool bl_libcurl_reuses_plain_http2(void);
/* ffi:end */

/* Call it from the script thread. NULL if it cannot. `addresses` must outlive the handle. */
CURL *options_new_handle(const BlRoute *route, struct curl_slist **addresses);
/* Sets the URL and the headers, whose list must outlive the request. */
struct curl_slist *options_set_head(CURL *easy, const BlRequest *request);
/* Sets the method and the body; libcurl does not copy the body. */
void options_set_body(CURL *easy, const BlRequest *request);
