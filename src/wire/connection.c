#include "wire/connection.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

void connection_init_library(void) {
  static bool ready;
  if (!ready) curl_global_init(CURL_GLOBAL_DEFAULT);
  ready = true;
}

static void configure_tls(CURL *easy, const BlConnection *connection) {
  const char *bundle = connection->cacert ? connection->cacert : getenv("CURL_CA_BUNDLE");
  if (!bundle || !*bundle) bundle = getenv("SSL_CERT_FILE");
  if (bundle && *bundle) curl_easy_setopt(easy, CURLOPT_CAINFO, bundle);
  /* With a CA folder set, libcurl parses the whole bundle again for every connection. */
  curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
  curl_easy_setopt(easy, CURLOPT_SSLCERT, connection->cert);
  curl_easy_setopt(easy, CURLOPT_SSLKEY, connection->key);
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, connection->insecure ? 0L : 1L);
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, connection->insecure ? 0L : 2L);
}

void connection_configure(CURL *easy, const BlConnection *connection) {
  long version = CURL_HTTP_VERSION_1_1;
  if (connection->http2) {
    version = connection->tls ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE;
  }
  curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, version);
  curl_easy_setopt(easy, CURLOPT_PIPEWAIT, (long)connection->http2);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(easy, CURLOPT_PROXY, connection->proxy);
  /* The caller has judged NO_PROXY already, and reports what it chose. */
  if (connection->proxy) curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
  curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, connection->unix_socket);
  configure_tls(easy, connection);
}

void connection_set_request(CURL *easy, const char *method, const char *body, size_t body_size) {
  bool get = strcmp(method, "GET") == 0 && !body_size, post = strcmp(method, "POST") == 0;
  bool head = strcmp(method, "HEAD") == 0;
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, get || post || head ? NULL : method);
  curl_easy_setopt(easy, CURLOPT_NOBODY, (long)head);
  if (get) {
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
  } else if (!head) {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body_size);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body ? body : "");
  }
}

struct curl_slist *connection_headers(const char *lines) {
  /* Without this, a body over 1 MiB waits a second for a "100 Continue". */
  struct curl_slist *list = curl_slist_append(NULL, "Expect:");
  char *copy = xstrdup(lines), *rest = NULL;
  for (char *line = strtok_r(copy, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
    list = curl_slist_append(list, line);
  }
  free(copy);
  return list;
}

enum { TEXT_FIELDS = 6 };

static void list_texts(BlConnection *connection, const char **texts[TEXT_FIELDS]) {
  const char **all[TEXT_FIELDS] = {&connection->proxy,   &connection->unix_socket,
                                   &connection->resolve, &connection->cacert,
                                   &connection->cert,    &connection->key};
  memcpy((void *)texts, (void *)all, sizeof all);
}

BlConnection connection_copy(const BlConnection *connection) {
  BlConnection copy = *connection;
  copy.plain = NULL;
  const char **texts[TEXT_FIELDS];
  list_texts(&copy, texts);
  for (int i = 0; i < TEXT_FIELDS; i++) *texts[i] = *texts[i] ? xstrdup(*texts[i]) : NULL;
  return copy;
}

void connection_free(BlConnection *copy) {
  const char **texts[TEXT_FIELDS];
  list_texts(copy, texts);
  for (int i = 0; i < TEXT_FIELDS; i++) free((char *)*texts[i]);
}
