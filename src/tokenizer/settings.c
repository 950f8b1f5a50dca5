#include "tokenizer/settings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_GROWTH = 64, MAX_GROWTH_OF_NOTHING = 4096 };

bool fault_set(Fault *fault, const char *format, ...) {
  if (fault->failed) return false;
  fault->failed = true;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(fault->message, sizeof fault->message, format, arguments);
  va_end(arguments);
  return false;
}

bool fault_unknown(Fault *fault, const char *kind, const char *name) {
  return fault_set(fault, "the %s \"%.60s\" is not supported", kind, name);
}

bool fault_unless_bounded(Fault *fault, size_t original_size, size_t size) {
  return size <= original_size * MAX_GROWTH + MAX_GROWTH_OF_NOTHING ||
         fault_set(fault, "its replacements make a text over %d times as long", MAX_GROWTH);
}

const json_t *settings_get(const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_is_null(value) ? NULL : value;
}

bool settings_flag(const json_t *object, const char *key, bool fallback, Fault *fault) {
  const json_t *value = settings_get(object, key);
  if (!value) return fallback;
  if (!json_is_boolean(value)) fault_set(fault, "\"%s\" must be true or false", key);
  return json_is_true(value);
}

size_t settings_count(const json_t *object, const char *key, size_t fallback, Fault *fault) {
  const json_t *value = settings_get(object, key);
  if (!value) return fallback;
  if (json_is_integer(value) && json_integer_value(value) >= 0) {
    return (size_t)json_integer_value(value);
  }
  fault_set(fault, "\"%s\" must be a whole number, 0 or more", key);
  return fallback;
}

Text settings_text(const json_t *object, const char *key, const char *fallback, Fault *fault) {
  const json_t *value = settings_get(object, key);
  if (json_is_string(value)) return (Text){json_string_value(value), json_string_length(value)};
  if (!value && fallback) return (Text){fallback, strlen(fallback)};
  fault_set(fault, value ? "\"%s\" must be a string" : "a component lacks its \"%s\"", key);
  return (Text){"", 0};
}

Text settings_character(const json_t *object, const char *key, const char *fallback, Fault *fault) {
  Text text = settings_text(object, key, fallback, fault);
  if (text.size != unicode_size(text.data[0]))
    fault_set(fault, "\"%s\" must be one character", key);
  return text;
}

PrependScheme settings_prepend_scheme(const json_t *metaspace, Fault *fault) {
  if (!settings_flag(metaspace, "add_prefix_space", true, fault)) return PREPEND_NEVER;
  const char *key = settings_get(metaspace, "prepend") ? "prepend" : "prepend_scheme";
  const char *scheme = settings_text(metaspace, key, "always", fault).data;
  if (strcmp(scheme, "first") == 0) return PREPEND_FIRST;
  if (strcmp(scheme, "never") == 0) return PREPEND_NEVER;
  if (strcmp(scheme, "always") != 0) fault_unknown(fault, "prepend scheme", scheme);
  return PREPEND_ALWAYS;
}

void settings_each(const json_t *component, const char *list_key, ComponentReader *add, void *self,
                   Fault *fault) {
  if (!component || fault->failed) return;
  const char *type = settings_text(component, "type", NULL, fault).data;
  if (fault->failed) return;
  if (strcmp(type, "Sequence") != 0) {
    add(self, type, component, fault);
    return;
  }
  const json_t *list = settings_get(component, list_key);
  if (!json_is_array(list)) fault_set(fault, "a Sequence lacks its list \"%s\"", list_key);
  for (size_t i = 0; i < json_array_size(list); i++) {
    settings_each(json_array_get(list, i), list_key, add, self, fault);
  }
}
