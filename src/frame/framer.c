#include "frame/framer.h"

#include <string.h>

#include "frame/eventstream.h"

#include "frame/vectors.h"

typedef struct {
  const char *text;
  size_t size;
} Span;

static bool span_is(Span span, const char *word) {
  return span.size == strlen(word) && memcmp(span.text, word, span.size) == 0;
}

static Span span_skip(Span span, size_t count) {
  return (Span){span.text + count, span.size - count};
}

static Span without_byte_order_mark(Span span) {
  return span.size >= 3 && memcmp(span.text, "\xEF\xBB\xBF", 3) == 0 ? span_skip(span, 3) : span;
}

static void field_clear(FramerField *field) {
  field->text = NULL;
  field->size = 0;
}

/* Makes the field independent of the memory that it points into. */
static void field_keep(FramerField *field) {
  if (field->size == 0 || field->text == field->copy.data) {
    return;
  }
  field->copy.size = 0;
  buffer_append(&field->copy, field->text, field->size);
  field->text = field->copy.data;
}

static void field_add_line(FramerField *field, Span line) {
  if (!field->text) {
    field->text = line.size > 0 ? line.text : "";
    field->size = line.size;
    return;
  }
  field_keep(field);
  field->copy.size = field->size;
  buffer_append(&field->copy, "\n", 1);
  buffer_append(&field->copy, line.text, line.size);
  field->text = field->copy.data;
  field->size = field->copy.size;
}

static void keep_fields(Framer *framer) {
  field_keep(&framer->name);
  field_keep(&framer->data);
  field_keep(&framer->stray);
}

static void emit(const Framer *framer, FrameKind kind, Span data) {
  Frame frame = {.kind = kind,
                 .name = framer->name.text ? framer->name.text : "",
                 .name_size = framer->name.size,
                 .data = data.size > 0 ? data.text : "",
                 .size = data.size};
  framer->sink(framer->user, &frame);
}

static void dispatch_event(Framer *framer, FrameKind kind) {
  if (framer->stray.text) {
    emit(framer, FRAME_STRAY, (Span){framer->stray.text, framer->stray.size});
  }
  if (framer->data.text) {
    emit(framer, kind, (Span){framer->data.text, framer->data.size});
  }
  field_clear(&framer->name);
  field_clear(&framer->data);
  field_clear(&framer->stray);
}

/* WHATWG HTML 9.2.6, except that lines of no known field are kept: servers put errors there. */
static void take_sse_line(Framer *framer, Span line, FrameKind kind) {
  if (line.size == 0) {
    framer->had_keep_alive |= !framer->data.text;
    dispatch_event(framer, kind);
    return;
  }
  const char *colon = memchr(line.text, ':', line.size);
  Span field = {line.text, colon ? (size_t)(colon - line.text) : line.size};
  Span value = span_skip(line, colon ? field.size + 1 : line.size);
  if (value.size > 0 && value.text[0] == ' ') {
    value = span_skip(value, 1);
  }
  if (span_is(field, "data")) {
    field_add_line(&framer->data, value);
  } else if (span_is(field, "event")) {
    field_clear(&framer->name);
    field_add_line(&framer->name, value);
  } else if (field.size == 0) {
    framer->had_keep_alive = true;
  } else if (!span_is(field, "id") && !span_is(field, "retry")) {
    field_add_line(&framer->stray, line);
  }
}

static void take_line(Framer *framer, Span line, FrameKind kind) {
  if (!framer->past_first_line) {
    framer->past_first_line = true;
    line = without_byte_order_mark(line);
  }
  if (framer->framing == FRAMING_SSE) {
    take_sse_line(framer, line, kind);
    return;
  }
  if (line.size > 0 && line.text[line.size - 1] == '\r') {
    line.size--;
  }
  if (line.size > 0) {
    emit(framer, kind, line);
  } else {
    framer->had_keep_alive = true;
  }
}

static bool fits(const Framer *framer, size_t extra) {
  size_t held = framer->partial.size + framer->name.size + framer->data.size + framer->stray.size;
  return held + extra <= framer->max_frame_bytes;
}

/* The offset of the first line end, or the size if there is none. Only SSE ends lines at CR. */
static size_t line_size(const Framer *framer, Span rest) {
  const char *lf = memchr(rest.text, '\n', rest.size);
  size_t size = lf ? (size_t)(lf - rest.text) : rest.size;
  const char *cr = framer->framing == FRAMING_SSE ? memchr(rest.text, '\r', size) : NULL;
  return cr ? (size_t)(cr - rest.text) : size;
}

static void end_line(Framer *framer, Span last_part) {
  if (framer->partial.size == 0) {
    take_line(framer, last_part, FRAME_DATA);
    return;
  }
  buffer_append(&framer->partial, last_part.text, last_part.size);
  take_line(framer, (Span){framer->partial.data, framer->partial.size}, FRAME_DATA);
  keep_fields(framer);
  framer->partial.size = 0;
}

static bool feed_lines(Framer *framer, Span rest) {
  while (rest.size > 0) {
    /* A line ends at its CR: waiting for an LF that may follow would delay the stamp. */
    bool second_half = framer->after_cr && rest.text[0] == '\n';
    framer->after_cr = false;
    if (second_half) {
      rest = span_skip(rest, 1);
      continue;
    }
    size_t size = line_size(framer, rest);
    if (!fits(framer, size)) {
      return false;
    }
    if (size == rest.size) {
      buffer_append(&framer->partial, rest.text, size);
      break;
    }
    end_line(framer, (Span){rest.text, size});
    framer->after_cr = rest.text[size] == '\r';
    rest = span_skip(rest, size + 1);
  }
  keep_fields(framer);
  return true;
}

void framer_init(Framer *framer, Framing framing, size_t max_frame_bytes, FrameSink *sink,
                 void *user) {
  *framer =
      (Framer){.framing = framing, .max_frame_bytes = max_frame_bytes, .sink = sink, .user = user};
}

bool framer_feed(Framer *framer, const char *bytes, size_t size) {
  framer->had_keep_alive = false;
  if (size == 0) {
    return true;
  }
  if (framer->framing == FRAMING_RAW) {
    emit(framer, FRAME_DATA, (Span){bytes, size});
    return true;
  }
  if (framer->framing == FRAMING_EVENTSTREAM) {
    return eventstream_feed(framer, bytes, size);
  }
  if (framer->framing != FRAMING_BODY) {
    return feed_lines(framer, (Span){bytes, size});
  }
  if (!fits(framer, size)) {
    return false;
  }
  if (framer->shortens_vectors) {
    vectors_append_shortened(&framer->partial, bytes, size);
  } else {
    buffer_append(&framer->partial, bytes, size);
  }
  return true;
}

bool framer_had_more(const Framer *framer) {
  if (framer->framing == FRAMING_BODY) {
    return false;
  }
  return framer->had_keep_alive || framer->partial.size > 0 || framer->name.text ||
         framer->data.text || framer->stray.text;
}

void framer_finish(Framer *framer) {
  Span rest = {framer->partial.data, framer->partial.size};
  if (framer->framing == FRAMING_BODY) {
    emit(framer, FRAME_DATA, without_byte_order_mark(rest));
    return;
  }
  if (rest.size > 0 && framer->framing == FRAMING_EVENTSTREAM) {
    emit(framer, FRAME_UNFINISHED, rest);
  } else if (rest.size > 0) {
    take_line(framer, rest, FRAME_UNFINISHED);
  }
  dispatch_event(framer, FRAME_UNFINISHED);
}

void framer_free(Framer *framer) {
  buffer_free(&framer->partial);
  buffer_free(&framer->name.copy);
  buffer_free(&framer->data.copy);
  buffer_free(&framer->stray.copy);
}
