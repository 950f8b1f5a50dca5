#include "wire/fetch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"

enum { MAX_BODY_BYTES = 256 << 20, MAX_HEAD_BYTES = 1 << 20, STEP_MS = 100, STALL_S = 60 };

struct BlFetch {
  CURLM *multi;
  CURL *easy;
  struct curl_slist *headers, *resolve;
  FILE *file;
  Buffer head, body;
  char error[CURL_ERROR_SIZE];
  BlFetchState state;
};

static size_t fail(BlFetch *fetch, const char *why) {
  if (!fetch->state.error) fetch->state.error = why;
  fetch->state.done = true;
  return 0;
}

static size_t on_header(char *line, size_t one, size_t size, void *user) {
  BlFetch *fetch = user;
  (void)one;
  if (size > 5 && memcmp(line, "HTTP/", 5) == 0) fetch->head.size = 0;
  if (fetch->head.size + size > MAX_HEAD_BYTES) return fail(fetch, "the headers are over 1 MiB");
  buffer_append(&fetch->head, line, size);
  return size;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
  BlFetch *fetch = user;
  (void)one;
  fetch->state.received += (double)size;
  if (fetch->file) {
    return fwrite(bytes, 1, size, fetch->file) == size ? size : fail(fetch, strerror(errno));
  }
  if (fetch->body.size + size > MAX_BODY_BYTES) return fail(fetch, "the reply is over 256 MiB");
  buffer_append(&fetch->body, bytes, size);
  return size;
}

static void configure(BlFetch *fetch, const BlFetchRequest *request) {
  CURL *easy = fetch->easy;
  connection_configure(easy, &request->connection);
  connection_set_request(easy, request->method, request->body, request->body_size);
  fetch->headers = connection_headers(request->header_lines);
  if (request->connection.resolve) {
    fetch->resolve = curl_slist_append(NULL, request->connection.resolve);
  }
  curl_easy_setopt(easy, CURLOPT_URL, request->url);
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, fetch->headers);
  curl_easy_setopt(easy, CURLOPT_RESOLVE, fetch->resolve);
  curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, (long)request->follow);
  curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(request->timeout_s * 1000));
  curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(request->connect_timeout_s * 1000));
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* a stuck name look-up must not outlast these */
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_S);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, fetch->error);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, fetch);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetch);
}

BlFetch *bl_fetch_start(const BlFetchRequest *request) {
  connection_init_library();
  BlFetch *fetch = xcalloc(1, sizeof *fetch);
  fetch->multi = curl_multi_init();
  fetch->easy = curl_easy_init();
  if (!fetch->multi || !fetch->easy) {
    fail(fetch, "libcurl could not start");
    return fetch;
  }
  if (request->to_file) {
    fetch->file = fopen(request->to_file, "wbe");
    if (!fetch->file) fail(fetch, strerror(errno));
  }
  configure(fetch, request);
  curl_multi_add_handle(fetch->multi, fetch->easy);
  return fetch;
}

static void finish(BlFetch *fetch, CURLcode result) {
  long status = 0;
  curl_easy_getinfo(fetch->easy, CURLINFO_RESPONSE_CODE, &status);
  if (result != CURLE_OK) fail(fetch, *fetch->error ? fetch->error : curl_easy_strerror(result));
  if (fetch->file && fflush(fetch->file)) fail(fetch, strerror(errno));
  fetch->state.done = true;
  fetch->state.status = (int)status;
  fetch->state.head = fetch->head.data ? fetch->head.data : "";
  fetch->state.body = fetch->body.data ? fetch->body.data : "";
  fetch->state.body_size = fetch->body.size;
}

const BlFetchState *bl_fetch_step(BlFetch *fetch) {
  if (fetch->state.done) return &fetch->state;
  int running = 0, queued = 0;
  if (curl_multi_perform(fetch->multi, &running) != CURLM_OK) fail(fetch, "libcurl failed");
  const CURLMsg *message = curl_multi_info_read(fetch->multi, &queued);
  if (message) {
    finish(fetch, message->data.result);
  } else {
    curl_off_t total = 0;
    curl_easy_getinfo(fetch->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
    fetch->state.total = (double)total;
    curl_multi_poll(fetch->multi, NULL, 0, STEP_MS, NULL);
  }
  return &fetch->state;
}

void bl_fetch_close(BlFetch *fetch) {
  curl_multi_remove_handle(fetch->multi, fetch->easy);
  curl_easy_cleanup(fetch->easy);
  curl_multi_cleanup(fetch->multi);
  curl_slist_free_all(fetch->headers);
  curl_slist_free_all(fetch->resolve);
  if (fetch->file) fclose(fetch->file);
  buffer_free(&fetch->head);
  buffer_free(&fetch->body);
  free(fetch);
}
