#include "tokenizer/normalizer.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "tokenizer/charsmap.h"
#include "tokenizer/pattern.h"

/* Appends what one character becomes. */
typedef void CharMap(int32_t code, Buffer *out);

typedef enum { MAP, FORM, REPLACE, PREPEND, STRIP, CHARSMAP, SPELL_BYTES } StepKind;

enum { DROPPED = -1 };

typedef struct {
  StepKind kind;
  CharMap *map;
  int16_t ascii[128]; /* what `map` gives for ASCII: one byte or DROPPED */
  bool keeps_ascii;
  utf8proc_option_t form;
  Pattern *pattern;
  Text text;
  bool left, right;
  Charsmap *charsmap;
} Step;

struct Normalizer {
  Step steps[MAX_STEPS + 1]; /* the last takes what is over the limit */
  size_t count;
  Buffer buffers[2];
};

static void lowercase(int32_t code, Buffer *out) {
  enum { CAPITAL_I_WITH_DOT = 0x130, COMBINING_DOT = 0x307 };
  unicode_append(out, utf8proc_tolower(code));
  if (code == CAPITAL_I_WITH_DOT) unicode_append(out, COMBINING_DOT);
}

static void drop_marks(int32_t code, Buffer *out) {
  if (!unicode_is_mark(code)) unicode_append(out, code);
}

static void drop_nonspacing_marks(int32_t code, Buffer *out) {
  if (!unicode_is_nonspacing_mark(code)) unicode_append(out, code);
}

static void clean_as_bert(int32_t code, Buffer *out) {
  bool layout = code == '\t' || code == '\n' || code == '\r';
  if (code == REPLACEMENT_CHARACTER || (!layout && unicode_is_control(code))) return;
  unicode_append(out, unicode_is_space(code) ? ' ' : code);
}

static void clean_as_nmt(int32_t code, Buffer *out) {
  bool blank = code == '\t' || code == '\n' || code == '\f' || code == '\r' || code == 0x1680 ||
               (code >= 0x200B && code <= 0x200F) || code == 0x2028 || code == 0x2029 ||
               code == 0x2581 || code == 0xFEFF || code == REPLACEMENT_CHARACTER;
  bool control = (code > 0 && code < ' ') || code == 0x7F || code == 0x8F || code == 0x9F;
  if (blank || !control) unicode_append(out, blank ? ' ' : code);
}

static void isolate_ideographs(int32_t code, Buffer *out) {
  static const int32_t BLOCKS[][2] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},
                                      {0x20000, 0x2A6DF}, {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF},
                                      {0x2F800, 0x2FA1F}};
  bool ideograph = false;
  for (size_t i = 0; i < sizeof BLOCKS / sizeof *BLOCKS; i++) {
    ideograph |= code >= BLOCKS[i][0] && code <= BLOCKS[i][1];
  }
  if (ideograph) buffer_append_text(out, " ");
  unicode_append(out, code);
  if (ideograph) buffer_append_text(out, " ");
}

static Step *add_step(Normalizer *normalizer, StepKind kind, Fault *fault) {
  if (normalizer->count == MAX_STEPS) fault_set(fault, "it has over %d normalizers", MAX_STEPS);
  if (normalizer->count <= MAX_STEPS) normalizer->count++;
  Step *step = &normalizer->steps[normalizer->count - 1];
  step->kind = kind;
  return step;
}

static void add_map(Normalizer *normalizer, CharMap *map, Fault *fault) {
  Step *step = add_step(normalizer, MAP, fault);
  step->map = map;
  step->keeps_ascii = true;
  Buffer *mapped = &normalizer->buffers[0];
  for (int byte = 0; byte < 128; byte++) {
    mapped->size = 0;
    map(byte, mapped);
    step->ascii[byte] = (int16_t)(mapped->size ? mapped->data[0] : DROPPED);
    step->keeps_ascii &= step->ascii[byte] == byte;
  }
}

static void add_form(Normalizer *normalizer, const char *name, Fault *fault) {
  utf8proc_option_t form = name[strlen(name) - 1] == 'C' ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE;
  if (strchr(name, 'K')) form |= UTF8PROC_COMPAT;
  add_step(normalizer, FORM, fault)->form = form | UTF8PROC_STABLE;
}

static void add_bert(Normalizer *normalizer, const json_t *config, Fault *fault) {
  bool lower = settings_flag(config, "lowercase", true, fault);
  if (settings_flag(config, "clean_text", true, fault)) add_map(normalizer, clean_as_bert, fault);
  if (settings_flag(config, "handle_chinese_chars", true, fault)) {
    add_map(normalizer, isolate_ideographs, fault);
  }
  if (settings_flag(config, "strip_accents", lower, fault)) {
    add_form(normalizer, "NFD", fault);
    add_map(normalizer, drop_nonspacing_marks, fault);
  }
  if (lower) add_map(normalizer, lowercase, fault);
}

static void add_component(void *self, const char *type, const json_t *config, Fault *fault) {
  Normalizer *normalizer = self;
  if (!strcmp(type, "NFC") || !strcmp(type, "NFD") || !strcmp(type, "NFKC") ||
      !strcmp(type, "NFKD")) {
    add_form(normalizer, type, fault);
  } else if (!strcmp(type, "BertNormalizer")) {
    add_bert(normalizer, config, fault);
  } else if (!strcmp(type, "Lowercase")) {
    add_map(normalizer, lowercase, fault);
  } else if (!strcmp(type, "StripAccents")) {
    add_map(normalizer, drop_marks, fault);
  } else if (!strcmp(type, "Nmt")) {
    add_map(normalizer, clean_as_nmt, fault);
  } else if (!strcmp(type, "ByteLevel")) {
    add_step(normalizer, SPELL_BYTES, fault);
  } else if (!strcmp(type, "Prepend")) {
    add_step(normalizer, PREPEND, fault)->text = settings_text(config, "prepend", NULL, fault);
  } else if (!strcmp(type, "Replace")) {
    Step *step = add_step(normalizer, REPLACE, fault);
    step->pattern = pattern_read(config, fault);
    step->text = settings_text(config, "content", NULL, fault);
  } else if (!strcmp(type, "Strip")) {
    Step *step = add_step(normalizer, STRIP, fault);
    step->left = settings_flag(config, "strip_left", true, fault);
    step->right = settings_flag(config, "strip_right", true, fault);
  } else if (!strcmp(type, "Precompiled")) {
    Text base64 = settings_text(config, "precompiled_charsmap", "", fault);
    if (base64.size) add_step(normalizer, CHARSMAP, fault)->charsmap = charsmap_new(base64, fault);
  } else {
    fault_unknown(fault, "normalizer", type);
  }
}

Normalizer *normalizer_new(const json_t *config, Fault *fault) {
  Normalizer *normalizer = xcalloc(1, sizeof *normalizer);
  settings_each(config, "normalizers", add_component, normalizer, fault);
  return normalizer;
}

static void map_ascii(const Step *step, Text ascii, Buffer *out) {
  if (step->keeps_ascii) {
    buffer_append(out, ascii.data, ascii.size);
    return;
  }
  buffer_reserve(out, ascii.size + 1);
  char *to = out->data + out->size;
  for (size_t at = 0; at < ascii.size; at++) {
    int16_t mapped = step->ascii[(uint8_t)ascii.data[at]];
    if (mapped != DROPPED) *to++ = (char)mapped;
  }
  out->size = (size_t)(to - out->data);
}

static void apply_map(const Step *step, Text text, Buffer *out) {
  for (size_t at = 0; at < text.size;) {
    size_t end = at + unicode_ascii_prefix(text.data + at, text.size - at);
    map_ascii(step, text_slice(text, at, end), out);
    for (at = end; at < text.size && (uint8_t)text.data[at] >= 0x80;) {
      step->map(unicode_next(text.data, &at), out);
    }
  }
}

/* ASCII is in every normal form, so only the other runs go through utf8proc, each with the
 * character before it, which its marks may join. */
static void apply_form(const Step *step, Text text, Buffer *out, Fault *fault) {
  for (size_t at = 0; at < text.size;) {
    size_t end = at + unicode_ascii_prefix(text.data + at, text.size - at);
    size_t start = end > at && end < text.size ? end - 1 : end;
    buffer_append(out, text.data + at, start - at);
    if (start == text.size) return;
    while (end < text.size && (uint8_t)text.data[end] >= 0x80) end++;
    utf8proc_uint8_t *normal;
    utf8proc_ssize_t size = utf8proc_map((const utf8proc_uint8_t *)text.data + start,
                                         (utf8proc_ssize_t)(end - start), &normal, step->form);
    if (size < 0) {
      fault_set(fault, "normalizing failed: %s", utf8proc_errmsg(size));
      return;
    }
    buffer_append(out, normal, (size_t)size);
    free(normal);
    at = end;
  }
}

static void apply_strip(const Step *step, Text text, bool *first, Buffer *out) {
  size_t start = step->left ? unicode_skip_spaces(text, 0) : 0;
  size_t end = step->right ? unicode_skip_spaces_back(text, text.size, start) : text.size;
  if (start > 0) *first = false;
  buffer_append(out, text.data + start, end - start);
}

static void apply_step(const Step *step, Text text, bool *first, Buffer *out, Fault *fault) {
  switch (step->kind) {
  case MAP: apply_map(step, text, out); break;
  case FORM: apply_form(step, text, out, fault); break;
  case REPLACE: pattern_replace(step->pattern, text, step->text, out, fault); break;
  case STRIP: apply_strip(step, text, first, out); break;
  case CHARSMAP: charsmap_apply(step->charsmap, text, out); break;
  case SPELL_BYTES: unicode_spell_bytes(out, text); break;
  case PREPEND:
    buffer_append(out, step->text.data, step->text.size);
    buffer_append(out, text.data, text.size);
    break;
  }
}

Text normalizer_apply(Normalizer *normalizer, Text text, bool *first, Fault *fault) {
  size_t original_size = text.size;
  for (size_t i = 0; i < normalizer->count && text.size > 0 && !fault->failed; i++) {
    Buffer *out = &normalizer->buffers[i % 2];
    out->size = 0;
    apply_step(&normalizer->steps[i], text, first, out, fault);
    text = text_of(out);
    fault_unless_bounded(fault, original_size, text.size);
  }
  return text;
}

void normalizer_free(Normalizer *normalizer) {
  if (!normalizer) return;
  for (size_t i = 0; i < normalizer->count; i++) {
    pattern_free(normalizer->steps[i].pattern);
    charsmap_free(normalizer->steps[i].charsmap);
  }
  buffer_free(&normalizer->buffers[0]);
  buffer_free(&normalizer->buffers[1]);
  free(normalizer);
}
