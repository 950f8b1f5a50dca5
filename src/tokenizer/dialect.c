#include "tokenizer/dialect.h"

#include <string.h>

#define WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"
#define IS_WORD "[" WORD "]"

typedef struct {
  const char *source;
  const char *alone, *in_class; /* NULL where it cannot be translated */
} Rewrite;

static const Rewrite REWRITES[] = {
    {"\\s", "\\p{White_Space}", "\\p{White_Space}"}, /* PCRE2's \s also takes U+180E */
    {"\\S", "\\P{White_Space}", "\\P{White_Space}"},
    {"\\w", IS_WORD, WORD}, /* PCRE2's \w leaves out marks */
    {"\\W", "[^" WORD "]", NULL},
    {"\\b", "(?:(?<=" IS_WORD ")(?!" IS_WORD ")|(?<!" IS_WORD ")(?=" IS_WORD "))", "\\b"},
    {"\\B", NULL, NULL},
    {"\\h", "[0-9A-Fa-f]", "0-9A-Fa-f"},
    {"\\H", "[^0-9A-Fa-f]", NULL},
    {"\\v", "\\x0B", "\\x0B"},
    {"\\C", NULL, NULL}, /* these two would let a match end inside a character or before it began */
    {"\\K", NULL, NULL},
    {"(*", NULL, "(*"},
    {"(?m", NULL, "(?m"},
    {"&&", "&&", NULL},
    {"[:", NULL, NULL},
};

/* \p{Han} means the script to Oniguruma, and the wider script extension to PCRE2. */
static const char *const SCRIPTS[] = {"Han}",    "Hiragana}", "Katakana}",   "Hangul}",
                                      "Latin}",  "Greek}",    "Cyrillic}",   "Arabic}",
                                      "Hebrew}", "Thai}",     "Devanagari}", "Bopomofo}"};

static bool begins(Text text, const char *prefix) {
  return text_starts_with(text, (Text){prefix, strlen(prefix)});
}

static bool refuse(Fault *fault, const char *syntax) {
  return fault_unknown(fault, "regular expression syntax", syntax);
}

/* Each translator below returns how much of `rest` it has dealt with. */

static size_t translate_escape(Text rest, Buffer *out) {
  if (begins(rest, "\\u") && rest.size >= 6) {
    buffer_printf(out, "\\x{%.4s}", rest.data + 2);
    return 6;
  }
  const char *close = memchr(rest.data, '}', rest.size);
  if (!close || !(begins(rest, "\\p{") || begins(rest, "\\P{") || begins(rest, "\\x{"))) {
    size_t size = rest.size > 1 ? 2 : 1;
    buffer_append(out, rest.data, size);
    return size;
  }
  Text name = text_slice(rest, 3, (size_t)(close - rest.data) + 1);
  buffer_append(out, rest.data, 3);
  for (size_t i = 0; i < sizeof SCRIPTS / sizeof *SCRIPTS; i++) {
    if (begins(name, SCRIPTS[i])) buffer_append_text(out, "sc:");
  }
  buffer_append(out, name.data, name.size);
  return 3 + name.size;
}

/* A class inside a class adds its members, so only the outer brackets stay. */
static size_t translate_bracket(Text rest, int *depth, Buffer *out, Fault *fault) {
  if (rest.data[0] == ']') {
    if (*depth <= 1) buffer_append_text(out, "]");
    if (*depth > 0) --*depth;
  } else if (++*depth == 1) {
    buffer_append_text(out, "[");
  } else if (begins(rest, "[^")) {
    refuse(fault, "[[^");
  }
  return 1;
}

static size_t translate_next(Text rest, int *class_depth, Buffer *out, Fault *fault) {
  if (rest.data[0] == ']' || (rest.data[0] == '[' && (*class_depth == 0 || !begins(rest, "[:")))) {
    return translate_bracket(rest, class_depth, out, fault);
  }
  for (size_t i = 0; i < sizeof REWRITES / sizeof *REWRITES; i++) {
    if (!begins(rest, REWRITES[i].source)) continue;
    const char *rewritten = *class_depth > 0 ? REWRITES[i].in_class : REWRITES[i].alone;
    if (!rewritten) return refuse(fault, REWRITES[i].source);
    buffer_append_text(out, rewritten);
    return strlen(REWRITES[i].source);
  }
  if (rest.data[0] == '\\') return translate_escape(rest, out);
  /* x{1,3}+ repeats in one dialect and is possessive in the other. */
  if (*class_depth == 0 && begins(rest, "}+")) return refuse(fault, "{n,m}+");
  buffer_append(out, rest.data, 1);
  if (*class_depth == 0 && begins(rest, "{,")) buffer_append_text(out, "0");
  return 1;
}

bool dialect_translate(Text source, Buffer *out, Fault *fault) {
  int class_depth = 0;
  for (size_t at = 0; at < source.size && !fault->failed;) {
    at += translate_next(text_slice(source, at, source.size), &class_depth, out, fault);
  }
  return !fault->failed;
}
