#include "wire/request_head.h"

#include <string.h>
#include <strings.h>

#include "base/json_text.h"

static void put_request_line(Buffer *text, const char *method, const char *path) {
  buffer_append(text, method, strcspn(method, "\n"));
  buffer_append_text(text, *path == '/' ? " " : " /");
  for (const unsigned char *byte = (const unsigned char *)path; *byte != '\n'; byte++) {
    buffer_printf(text, *byte < 0x80 ? "%c" : "%%%02X", *byte);
  }
  buffer_append_text(text, " HTTP/1.1\r\n");
}

static void put_fixed_part(Buffer *text, const char *given) {
  const char *url = strchr(given, '\n') + 1, *lines = strchr(url, '\n');
  const char *host = strstr(url, "://") + 3, *path = host + strcspn(host, "/?\n");
  put_request_line(text, given, path);
  if (!strcasestr(lines, "\nhost:"))
    buffer_printf(text, "Host: %.*s\r\n", (int)(path - host), host);
  if (!strcasestr(lines, "\naccept:")) buffer_append_text(text, "Accept: */*\r\n");
  for (const char *line = lines + 1, *end; *line; line = end + 1) {
    end = strchr(line, '\n');
    bool empty = !memchr(line, ':', end - line); /* written "Name;", as libcurl wants it */
    if (strncasecmp(line, "content-length:", strlen("content-length:")) == 0) continue;
    buffer_printf(text, "%.*s%s\r\n", (int)(end - line) - empty, line, empty ? ":" : "");
  }
}

const Buffer *request_head(RequestHead *last, const Job *job) {
  Buffer *text = &last->text;
  if (last->given.size != job->head_size ||
      memcmp(last->given.data, job->bytes, job->head_size) != 0) {
    last->given.size = text->size = 0;
    buffer_append(&last->given, job->bytes, job->head_size);
    put_fixed_part(text, job->bytes);
    last->fixed_size = text->size;
  }
  text->size = last->fixed_size;
  if (job->body_size || strncmp(job->bytes, "GET\n", 4) != 0) {
    char digits[32];
    buffer_append_text(text, "Content-Length: ");
    buffer_append(text, digits, json_text_number(digits, (double)job->body_size));
    buffer_append_text(text, "\r\n");
  }
  buffer_append_text(text, "\r\n");
  return text;
}

void request_head_free(RequestHead *last) {
  buffer_free(&last->given);
  buffer_free(&last->text);
}
