#include "wire/link/curl/options.h"

#include <string.h>

#include "base/buffer.h"
#include "wire/link/trust.h"

static void set_tls(CURL *easy, const BlRoute *route) {
  const char *bundle = trust_bundle(route);
  if (bundle) libcurl.curl_easy_setopt(easy, CURLOPT_CAINFO, bundle);
  /* With a CA folder set, libcurl parses the whole bundle again for every connection. */
  libcurl.curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
  libcurl.curl_easy_setopt(easy, CURLOPT_SSLCERT, route->cert);
  libcurl.curl_easy_setopt(easy, CURLOPT_SSLKEY, route->key);
  libcurl.curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, route->insecure ? 0L : 1L);
  libcurl.curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, route->insecure ? 0L : 2L);
}

static struct curl_slist *list_addresses(const BlRoute *route) {
  if (!route->address_count || strchr(route->host, ':')) return NULL;
  Buffer entry = {0};
  buffer_printf(&entry, "%s:%d", route->host, route->port);
  for (int i = 0; i < route->address_count; i++) {
    const char *address = route->addresses[i];
    buffer_printf(&entry, strchr(address, ':') ? "%c[%s]" : "%c%s", i ? ',' : ':', address);
  }
  struct curl_slist *list = libcurl.curl_slist_append(NULL, entry.data);
  buffer_free(&entry);
  return list;
}

CURL *options_new_handle(const BlRoute *route, struct curl_slist **addresses) {
  CURL *easy = libcurl.curl_easy_init();
  if (!easy) return NULL;
  *addresses = list_addresses(route);
  libcurl.curl_easy_setopt(easy, CURLOPT_RESOLVE, *addresses);
  long version = CURL_HTTP_VERSION_1_1;
  if (route->http2) {
    version = route->tls ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;
  }
  libcurl.curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, version);
  bool once = route->http2 && !route->tls && !bl_libcurl_reuses_plain_http2();
  libcurl.curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)once);
  libcurl.curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, (long)once);
  libcurl.curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)(route->http2 && !once));
  libcurl.curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  libcurl.curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  libcurl.curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  libcurl.curl_easy_setopt(easy, CURLOPT_PROXY, route->proxy);
  /* The caller has judged NO_PROXY already, and reports what it chose. */
  if (route->proxy) libcurl.curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  libcurl.curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, route->unix_socket);
  set_tls(easy, route);
  return easy;
}

void options_set_body(CURL *easy, const BlRequest *request) {
  const char *method = request->method, *body = request->body;
  size_t body_size = request->body_size;
  bool get = strcmp(method, "GET") == 0 && !body_size, post = strcmp(method, "POST") == 0;
  bool head = strcmp(method, "HEAD") == 0;
  libcurl.curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, get || post || head ? NULL : method);
  libcurl.curl_easy_setopt(easy, CURLOPT_NOBODY, (long)head);
  if (get) {
    libcurl.curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
  } else if (!head) {
    libcurl.curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body_size);
    libcurl.curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body ? body : "");
  }
}

struct curl_slist *options_set_head(CURL *easy, const BlRequest *request) {
  /* Without this, a body over 1 MiB waits a second for a "100 Continue". */
  struct curl_slist *list = libcurl.curl_slist_append(NULL, "Expect:");
  Buffer header = {0};
  for (const char *line = request->headers, *end; (end = strchr(line, '\r')); line = end + 2) {
    bool empty = strchr(line, ':') + 2 == end; /* libcurl drops "Name:", and sends "Name;" */
    header.size = 0;
    buffer_printf(&header, "%.*s%s", (int)(end - line) - 2 * empty, line, empty ? ";" : "");
    list = libcurl.curl_slist_append(list, header.data);
  }
  buffer_free(&header);
  libcurl.curl_easy_setopt(easy, CURLOPT_URL, request->url);
  libcurl.curl_easy_setopt(easy, CURLOPT_HTTPHEADER, list);
  return list;
}
