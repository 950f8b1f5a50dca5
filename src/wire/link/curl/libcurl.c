#include "wire/link/curl/libcurl.h"

Libcurl libcurl;

const char *bl_libcurl_load(void) {
  static const char *const NAMES[] = {LIBCURL_FUNCTIONS(LIBRARY_NAME) NULL};
  return libcurl.curl_version_info ? NULL : library_load("libcurl.so.4", NAMES, &libcurl);
}

const char *bl_libcurl_version(void) {
  return libcurl.curl_version_info ? libcurl.curl_version_info(CURLVERSION_NOW)->version
                                   : LIBCURL_VERSION;
}

bool bl_libcurl_reuses_plain_http2(void) {
  return libcurl.curl_version_info(CURLVERSION_NOW)->version_num >> 8 != 0x0758; /* all but 7.88 */
}
