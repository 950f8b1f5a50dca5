#include "wire/link/curl/fetch.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/decompressor.h"
#include "wire/link/curl/failure.h"
#include "wire/link/curl/options.h"

enum { MAX_BODY_BYTES = 256 << 20, MAX_HEAD_BYTES = 1 << 20, STEP_MS = 100, STALL_S = 60 };

struct BlFetch {
  CURLM *multi;
  CURL *easy;
  struct curl_slist *headers, *resolve;
  FILE *file;
  Decompressor *decompressor;
  Buffer head, body;
  char error[CURL_ERROR_SIZE];
  BlFetchState state;
};

static size_t fail(BlFetch *fetch, Cause cause, const char *why) {
  if (!fetch->state.error) {
    fetch->state.error = CAUSES[cause].message ? CAUSES[cause].message : why;
    fetch->state.kind = CAUSES[cause].kind;
  }
  fetch->state.done = true;
  return 0;
}

static size_t on_header(char *line, size_t one, size_t size, void *user) {
  BlFetch *fetch = user;
  (void)one;
  if (size > 5 && memcmp(line, "HTTP/", 5) == 0) fetch->head.size = 0;
  if (fetch->head.size + size > MAX_HEAD_BYTES)
    return fail(fetch, CAUSE_HEADERS_TOO_LARGE, "the headers are over 1 MiB");
  buffer_append(&fetch->head, line, size);
  return size;
}

static bool keep_content(void *user, const char *bytes, size_t size) {
  BlFetch *fetch = user;
  if (fetch->body.size + size > MAX_BODY_BYTES)
    return fail(fetch, CAUSE_REPLY_TOO_LARGE, "the reply is over 256 MiB");
  buffer_append(&fetch->body, bytes, size);
  return true;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *user) {
  BlFetch *fetch = user;
  (void)one;
  bool first = size && !fetch->state.received;
  fetch->state.received += (double)size;
  if (fetch->file) {
    return fwrite(bytes, 1, size, fetch->file) == size
               ? size
               : fail(fetch, CAUSE_INTERNAL, strerror(errno));
  }
  if (first) fetch->decompressor = decompressor_for(fetch->head.data, bytes[0]);
  bool kept = decompressor_feed(fetch->decompressor, bytes, size, keep_content, fetch);
  return kept ? size : fail(fetch, CAUSE_ENCODING, "");
}

static void configure(BlFetch *fetch, const BlFetchRequest *request) {
  CURL *easy = fetch->easy;
  fetch->headers = options_set_head(easy, &request->request);
  options_set_body(easy, &request->request);
  libcurl.curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, (long)request->follow);
  libcurl.curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 10L);
  libcurl.curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(request->timeout_s * 1000));
  libcurl.curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, 10000L);
  libcurl.curl_easy_setopt(easy, CURLOPT_QUICK_EXIT,
                           1L); /* a stuck name look-up must not outlast these */
  libcurl.curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
  libcurl.curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_S);
  libcurl.curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, fetch->error);
  libcurl.curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
  libcurl.curl_easy_setopt(easy, CURLOPT_HEADERDATA, fetch);
  libcurl.curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  libcurl.curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetch);
}

BlFetch *bl_fetch_start(const BlFetchRequest *request) {
  BlFetch *fetch = xcalloc(1, sizeof *fetch);
  fetch->easy = options_new_handle(&request->route, &fetch->resolve);
  fetch->multi = libcurl.curl_multi_init();
  if (!fetch->multi || !fetch->easy) {
    fail(fetch, CAUSE_INTERNAL, "libcurl could not start");
    return fetch;
  }
  if (request->to_file) {
    fetch->file = fopen(request->to_file, "wbe");
    if (!fetch->file) fail(fetch, CAUSE_INTERNAL, strerror(errno));
  }
  configure(fetch, request);
  libcurl.curl_multi_add_handle(fetch->multi, fetch->easy);
  return fetch;
}

static void finish(BlFetch *fetch, CURLcode result) {
  long status = 0;
  libcurl.curl_easy_getinfo(fetch->easy, CURLINFO_RESPONSE_CODE, &status);
  if (result != CURLE_OK) {
    fail(fetch, failure_cause(fetch->easy, result, fetch->error),
         *fetch->error ? fetch->error : libcurl.curl_easy_strerror(result));
  }
  if (!decompressor_is_whole(fetch->decompressor)) fail(fetch, CAUSE_CUT_SHORT, "");
  if (fetch->file && fflush(fetch->file)) fail(fetch, CAUSE_INTERNAL, strerror(errno));
  fetch->state.done = true;
  fetch->state.status = (int)status;
  fetch->state.head = fetch->head.data ? fetch->head.data : "";
  fetch->state.body = fetch->body.data ? fetch->body.data : "";
  fetch->state.body_size = fetch->body.size;
}

const BlFetchState *bl_fetch_step(BlFetch *fetch) {
  if (fetch->state.done) return &fetch->state;
  int running = 0, queued = 0;
  if (libcurl.curl_multi_perform(fetch->multi, &running) != CURLM_OK)
    fail(fetch, CAUSE_INTERNAL, "libcurl failed");
  const CURLMsg *message = libcurl.curl_multi_info_read(fetch->multi, &queued);
  if (message) {
    finish(fetch, message->data.result);
  } else {
    curl_off_t total = 0;
    libcurl.curl_easy_getinfo(fetch->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
    fetch->state.total = (double)total;
    libcurl.curl_multi_poll(fetch->multi, NULL, 0, STEP_MS, NULL);
  }
  return &fetch->state;
}

void bl_fetch_close(BlFetch *fetch) {
  libcurl.curl_multi_remove_handle(fetch->multi, fetch->easy);
  libcurl.curl_easy_cleanup(fetch->easy);
  libcurl.curl_multi_cleanup(fetch->multi);
  libcurl.curl_slist_free_all(fetch->headers);
  libcurl.curl_slist_free_all(fetch->resolve);
  if (fetch->file) fclose(fetch->file);
  decompressor_free(fetch->decompressor);
  buffer_free(&fetch->head);
  buffer_free(&fetch->body);
  free(fetch);
}
