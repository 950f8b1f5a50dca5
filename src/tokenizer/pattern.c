#include "tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

#include "tokenizer/dialect.h"
#include "tokenizer/shortcuts.h"

enum { FIRST_STACK_BYTES = 32 << 10, MAX_STACK_BYTES = 64 << 20 };

struct Pattern {
  Text literal;

  CharClass *member;
  bool may_start[256]; /* by first byte: exact for ASCII */

  pcre2_code *code;
  pcre2_match_data *found;
  pcre2_match_context *context;
  pcre2_jit_stack *stack;
  Shortcut *shortcut;
  bool finds_words;

  Spans matches;
};

Pattern *pattern_literal(Text literal) {
  Pattern *pattern = xcalloc(1, sizeof *pattern);
  pattern->literal = literal;
  return pattern;
}

Pattern *pattern_class(CharClass *member) {
  Pattern *pattern = xcalloc(1, sizeof *pattern);
  pattern->member = member;
  for (int byte = 0; byte < 256; byte++) pattern->may_start[byte] = byte >= 0x80 || member(byte);
  return pattern;
}

static void report(int error, Fault *fault) {
  PCRE2_UCHAR reason[120];
  pcre2_get_error_message(error, reason, sizeof reason);
  fault_set(fault, "a regular expression failed: %s", (const char *)reason);
}

static pcre2_code *compile(Text expression, Fault *fault) {
  Buffer translated = {0};
  pcre2_code *code = NULL;
  if (dialect_translate(expression, &translated, fault)) {
    Text source = text_of(&translated);
    int error;
    PCRE2_SIZE offset;
    code = pcre2_compile((PCRE2_SPTR)source.data, source.size,
                         PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, NULL);
    if (!code) report(error, fault);
  }
  buffer_free(&translated);
  return code;
}

Pattern *pattern_regex(Text expression, Fault *fault) {
  pcre2_code *code = compile(expression, fault);
  if (!code) return NULL;
  Pattern *pattern = xcalloc(1, sizeof *pattern);
  pattern->code = code;
  pattern->found = pcre2_match_data_create(1, NULL);
  pattern->context = pcre2_match_context_create(NULL);
  /* Where the system forbids generated code, matching falls back on the interpreter. */
  if (pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0) {
    pattern->stack = pcre2_jit_stack_create(FIRST_STACK_BYTES, MAX_STACK_BYTES, NULL);
    pcre2_jit_stack_assign(pattern->context, NULL, pattern->stack);
  }
  if (strlen(expression.data) == expression.size) pattern->shortcut = shortcut_for(expression.data);
  pattern->finds_words = strstr(expression.data, "\\p{L") || strstr(expression.data, "\\w") ||
                         strstr(expression.data, "a-z");
  return pattern;
}

Pattern *pattern_read(const json_t *component, Fault *fault) {
  const json_t *pattern = settings_get(component, "pattern");
  const json_t *regex = settings_get(pattern, "Regex");
  if (!regex) return pattern_literal(settings_text(pattern, "String", NULL, fault));
  if (!json_is_object(regex)) {
    return pattern_regex(settings_text(pattern, "Regex", NULL, fault), fault);
  }
  const char *syntax = settings_text(regex, "syntax", "oniguruma", fault).data;
  if (strcmp(syntax, "oniguruma") != 0 && strcmp(syntax, "fancy_regex") != 0) {
    fault_unknown(fault, "regular expression syntax", syntax);
  }
  return pattern_regex(settings_text(regex, "pattern", NULL, fault), fault);
}

bool pattern_finds_words(const Pattern *pattern) {
  return pattern->finds_words;
}

static void find_literal(Pattern *pattern, Text text) {
  Text literal = pattern->literal;
  if (literal.size == 0) return;
  for (size_t at = 0; at < text.size;) {
    const char *found = memchr(text.data + at, literal.data[0], text.size - at);
    if (!found) return;
    at = (size_t)(found - text.data);
    if (literal.size == 1 || text_starts_with(text_slice(text, at, text.size), literal)) {
      spans_push(&pattern->matches, at, at + literal.size);
      at += literal.size;
    } else {
      at++;
    }
  }
}

static void find_members(Pattern *pattern, Text text) {
  const uint8_t *bytes = (const uint8_t *)text.data;
  const bool *may_start = pattern->may_start;
  for (size_t at = 0; at < text.size;) {
    if (!(may_start[bytes[at]] | may_start[bytes[at + 1]] | may_start[bytes[at + 2]] |
          may_start[bytes[at + 3]])) {
      at += 4;
      continue;
    }
    while (!may_start[bytes[at]]) at++;
    if (at >= text.size) return;
    size_t start = at;
    int32_t code = unicode_next(text.data, &at);
    if (code < 0x80 || pattern->member(code)) spans_push(&pattern->matches, start, at);
  }
}

static int match_from(Pattern *pattern, Text text, size_t at) {
  PCRE2_SPTR subject = (PCRE2_SPTR)text.data;
  if (pattern->stack) {
    return pcre2_jit_match(pattern->code, subject, text.size, at, 0, pattern->found,
                           pattern->context);
  }
  return pcre2_match(pattern->code, subject, text.size, at, PCRE2_NO_UTF_CHECK, pattern->found,
                     pattern->context);
}

static void find_expression(Pattern *pattern, Text text, Fault *fault) {
  Spans *matches = &pattern->matches;
  const PCRE2_SIZE *found = pcre2_get_ovector_pointer(pattern->found);
  for (size_t at = 0; at <= text.size;) {
    if (pattern->shortcut && (at = pattern->shortcut(text, at, matches)) == text.size) return;
    int result = match_from(pattern, text, at);
    if (result < 0) {
      if (result != PCRE2_ERROR_NOMATCH) report(result, fault);
      return;
    }
    at = found[1];
    bool empty = found[0] == at;
    /* An empty match directly after another match does not count. */
    if (!empty || matches->count == 0 || matches->items[matches->count - 1].end != at) {
      spans_push(matches, found[0], at);
    }
    if (empty) at += at < text.size ? unicode_size(text.data[at]) : 1;
  }
}

const Spans *pattern_find(Pattern *pattern, Text text, Fault *fault) {
  pattern->matches.count = 0;
  if (text.size == 0) return &pattern->matches;
  if (pattern->code) {
    find_expression(pattern, text, fault);
  } else if (pattern->member) {
    find_members(pattern, text);
  } else {
    find_literal(pattern, text);
  }
  return &pattern->matches;
}

void pattern_replace(Pattern *pattern, Text text, Text replacement, Buffer *out, Fault *fault) {
  const Spans *matches = pattern_find(pattern, text, fault);
  size_t most = text.size + matches->count * replacement.size;
  if (!fault_unless_bounded(fault, text.size, most)) return;
  buffer_reserve(out, most + 1);
  char *to = out->data + out->size;
  size_t at = 0;
  for (size_t i = 0; i < matches->count; i++) {
    to = mempcpy(to, text.data + at, matches->items[i].start - at);
    to = mempcpy(to, replacement.data, replacement.size);
    at = matches->items[i].end;
  }
  out->size = (size_t)(to - out->data);
  buffer_append(out, text.data + at, text.size - at);
}

void pattern_free(Pattern *pattern) {
  if (!pattern) return;
  pcre2_code_free(pattern->code);
  pcre2_match_data_free(pattern->found);
  pcre2_match_context_free(pattern->context);
  pcre2_jit_stack_free(pattern->stack);
  free(pattern->matches.items);
  free(pattern);
}
