/* A route and a request as libcurl's settings, for timed and blocking requests alike. */
#pragma once

#include "wire/link/curl/libcurl.h"

#include "wire/route.h"

/* Call it from the script thread. NULL if it cannot. `addresses` must outlive the handle. */
CURL *options_new_handle(const BlRoute *route, struct curl_slist **addresses);
/* Sets the URL and the headers, whose list must outlive the request. */
struct curl_slist *options_set_head(CURL *easy, const BlRequest *request);
/* Sets the method and the body; libcurl does not copy the body. */
void options_set_body(CURL *easy, const BlRequest *request);
