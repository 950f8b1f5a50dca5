/* Input: a byte for the size of reads, then what a client sends to the mock.
 * Property: a refusal has a reason, and a request is the same wherever the reads were cut. */
#include "fuzz.h"
#include "mock/form.h"
#include "mock/http.h"

static void keep_request(const HttpRequest *request, Buffer *requests) {
  buffer_printf(requests, "%s %s?%s", request->method, request->path.data, request->query);
  const char *name = NULL, *value = NULL;
  while (http_next_header(request, &name, &value)) buffer_printf(requests, "|%s=%s", name, value);
  if (request->body.size == 0) return;
  buffer_append(requests, request->body.data, request->body.size);
  const char *content_type = http_header(request, "content-type");
  if (content_type) json_decref(form_parse(content_type, request->body.data, request->body.size));
}

/* Returns whether all was accepted. */
static bool read_requests(const uint8_t *bytes, size_t size, size_t step, Buffer *requests) {
  HttpReader reader;
  http_reader_init(&reader);
  HttpProgress progress = HTTP_READ_MORE;
  for (size_t at = 0, used = 0; at < size && progress != HTTP_READ_BAD; at += used) {
    size_t read_size = size - at < step ? size - at : step;
    char *read = fuzz_copy(bytes + at, read_size);
    progress = http_reader_feed(&reader, read, read_size, &used);
    free(read);
    REQUIRE(used <= read_size);
    if (progress == HTTP_READ_READY) keep_request(&reader.request, requests);
    if (progress == HTTP_READ_BAD) REQUIRE(reader.problem != NULL && reader.problem_status >= 400);
  }
  http_reader_free(&reader);
  return progress != HTTP_READ_BAD;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  if (size < 2) return 0;
  Buffer whole = {0}, pieces = {0};
  if (read_requests(input + 1, size - 1, size, &whole) &&
      read_requests(input + 1, size - 1, 1 + input[0] % 32, &pieces)) {
    REQUIRE(fuzz_same(&whole, &pieces));
  }
  buffer_free(&whole);
  buffer_free(&pieces);
  return 0;
}
