#include "mock/call.h"

#include <stdarg.h>

void call_refuse(Call *call, int status, const char *format, ...) {
  if (call->refusal) return;
  call->refusal = status;
  va_list values;
  va_start(values, format);
  vsnprintf(call->complaint, sizeof call->complaint, format, values);
  va_end(values);
}

/* NULL for a value that is absent or null, and for one that does not fit. */
static const json_t *checked(Call *call, const json_t *value, bool fits, const char *key,
                             const char *kind) {
  if (value && !json_is_null(value) && !fits) call_refuse(call, 400, "'%s' must be %s", key, kind);
  return fits ? value : NULL;
}

const char *call_text(Call *call, const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_string_value(checked(call, value, json_is_string(value), key, "a string"));
}

bool call_flag(Call *call, const json_t *object, const char *key, bool absent) {
  const json_t *value = json_object_get(object, key);
  return checked(call, value, json_is_boolean(value), key, "true or false") ? json_is_true(value)
                                                                            : absent;
}

int call_count(Call *call, const json_t *object, const char *key, int absent) {
  const json_t *value = json_object_get(object, key);
  json_int_t count = json_integer_value(value);
  /* Several servers take -1 for "no limit". */
  bool fits = json_is_integer(value) && count >= -1 && count <= INT32_MAX;
  return checked(call, value, fits, key, "a whole number that is not negative") && count >= 0
             ? (int)count
             : absent;
}
