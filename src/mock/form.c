#include "mock/form.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { MAX_BOUNDARY_BYTES = 70 }; /* RFC 2046 */

/* Returns what follows the first `text` in [from, end), or NULL. */
static const char *after(const char *from, const char *end, const char *text) {
  const char *found = memmem(from, (size_t)(end - from), text, strlen(text));
  return found ? found + strlen(text) : NULL;
}

static bool add_part(json_t *form, const char *part, const char *end) {
  const char *content = after(part, end, "\r\n\r\n");
  const char *name = content ? after(part, content, " name=\"") : NULL;
  const char *name_end = name ? after(name, content, "\"") : NULL;
  if (!name_end) return false;
  json_t *value = after(part, content, " filename=")
                      ? json_pack("{sI}", "bytes", (json_int_t)(end - content))
                      : json_stringn(content, (size_t)(end - content));
  return json_object_setn_new(form, name, (size_t)(name_end - name - 1), value) == 0;
}

json_t *form_parse(const char *content_type, const char *body, size_t size) {
  const char *boundary = strstr(content_type, "boundary=");
  if (!boundary) return NULL;
  boundary += strlen("boundary=");
  if (*boundary == '"') boundary++;
  size_t boundary_size = strcspn(boundary, "\";");
  if (boundary_size > MAX_BOUNDARY_BYTES) return NULL;
  char delimiter[MAX_BOUNDARY_BYTES + sizeof "\r\n--"];
  snprintf(delimiter, sizeof delimiter, "\r\n--%.*s", (int)boundary_size, boundary);

  const char *end = body + size;
  json_t *form = json_object();
  const char *part = after(body, end, delimiter + 2); /* No line break precedes the first. */
  while (part && end - part >= 2) {
    if (memcmp(part, "--", 2) == 0) return form;
    const char *next = after(part, end, delimiter);
    if (!next || !add_part(form, part, next - strlen(delimiter))) break;
    part = next;
  }
  json_decref(form);
  return NULL;
}
