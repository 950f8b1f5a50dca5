/* Reading a component's settings from its JSON object. A setting of the wrong type is a fault, and
 * the first fault is kept, so a reader takes all its settings and looks once at the end. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "tokenizer/unicode.h"

enum { MAX_STEPS = 32 };

typedef struct {
  bool failed;
  char message[256];
} Fault;

/* Always false, for `return fault_set(...)`. */
bool fault_set(Fault *fault, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool fault_unknown(Fault *fault, const char *kind, const char *name);

/* Chained replacements can grow a text without bound: false, with a fault, if they have. */
bool fault_unless_bounded(Fault *fault, size_t original_size, size_t size);

/* NULL when absent or null. */
const json_t *settings_get(const json_t *object, const char *key);
bool settings_flag(const json_t *object, const char *key, bool fallback, Fault *fault);
size_t settings_count(const json_t *object, const char *key, size_t fallback, Fault *fault);

/* The text belongs to `object`. Without a fallback the setting is required. */
Text settings_text(const json_t *object, const char *key, const char *fallback, Fault *fault);
Text settings_character(const json_t *object, const char *key, const char *fallback, Fault *fault);

/* Where a Metaspace component puts its marker in front of a piece. */
typedef enum { PREPEND_ALWAYS, PREPEND_FIRST, PREPEND_NEVER } PrependScheme;
PrependScheme settings_prepend_scheme(const json_t *metaspace, Fault *fault);

/* Calls `add` for a component or, if it is a Sequence, for each under `list_key`, at any depth. */
typedef void ComponentReader(void *self, const char *type, const json_t *component, Fault *fault);
void settings_each(const json_t *component, const char *list_key, ComponentReader *add, void *self,
                   Fault *fault);
