#include <ctype.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/json_text.h"
#include "store/scan.h"

static bool fail(Scan *scan, const char *problem) {
  scan->problem = problem;
  return false;
}

static int peek(const Scan *scan) {
  return scan->at < scan->end ? (unsigned char)*scan->at : -1;
}

static bool take(Scan *scan, int byte) {
  if (peek(scan) != byte) return false;
  scan->at++;
  return true;
}

static void skip_space(Scan *scan) {
  for (int c; (c = peek(scan)) == ' ' || c == '\n' || c == '\r' || c == '\t';) scan->at++;
}

static bool scan_escape(Scan *scan) {
  if (take(scan, 'u')) {
    for (int i = 0; i < 4; i++, scan->at++) {
      if (!isxdigit(peek(scan))) return fail(scan, "\\u needs four hexadecimal digits");
    }
    return true;
  }
  static const bool ESCAPES[256] = {['"'] = true, ['\\'] = true, ['/'] = true, ['b'] = true,
                                    ['f'] = true, ['n'] = true,  ['r'] = true, ['t'] = true};
  int letter = peek(scan);
  if (letter < 0 || !ESCAPES[letter]) {
    return fail(scan, "a string has an unknown escape; write a backslash as \\\\");
  }
  scan->at++;
  return true;
}

/* Source code has an escape in every line, and a branch for each is what takes the time. This moves
 * on in a string, 32 bytes a step, while it holds no escapes but the usual ones. */
static const char *skip_usual_escapes(const char *at, const char *end) {
#ifdef __SSE2__
  typedef unsigned char Bytes __attribute__((vector_size(16)));
  const uint64_t odd_bits = 0xAAAAAAAAAAAAAAAAU;
  uint64_t carried = 0; /* 1 if the step's first byte is escaped */
  for (; end - at >= 32; at += 32) {
    uint64_t slashes = 0, quotes = 0, letters = 0, controls = 0;
    for (int i = 0; i < 32; i += 16) {
      Bytes bytes = (Bytes)_mm_loadu_si128((const __m128i *)(at + i));
      slashes |= (uint64_t)_mm_movemask_epi8((__m128i)(bytes == '\\')) << i;
      quotes |= (uint64_t)_mm_movemask_epi8((__m128i)(bytes == '"')) << i;
      letters |= (uint64_t)_mm_movemask_epi8((__m128i)((bytes == 'n') | (bytes == 't'))) << i;
      controls |= (uint64_t)_mm_movemask_epi8((__m128i)(bytes < ' ')) << i;
    }
    /* The subtraction borrows through each run of backslashes, and leaves every other one set, and
     * the byte after a run of odd length (Langdale and Lemire's simdjson). */
    uint64_t opening = slashes & ~carried;
    uint64_t escaped = (((opening << 1 | odd_bits) - opening) ^ odd_bits) ^ (slashes | carried);
    if ((uint32_t)(controls | (quotes & ~escaped) | (escaped & ~(slashes | quotes | letters))))
      break;
    carried = escaped >> 32 & 1;
  }
  return at - carried;
#else
  (void)end;
  return at;
#endif
}

static bool scan_string(Scan *scan) {
  scan->at++;
  for (;;) {
    scan->at = json_skip_plain(scan->at, scan->end, NULL);
    if (take(scan, '"')) return true;
    if (!take(scan, '\\')) break;
    if (!scan_escape(scan)) return false;
    if (scan->at[-2] == '\\') scan->at = skip_usual_escapes(scan->at, scan->end);
  }
  if (peek(scan) == '\n' || peek(scan) == '\r') {
    return fail(scan, "a string is not closed on its line; write a line break as \\n");
  }
  return fail(scan, "a string holds a control character; write a tab as \\t");
}

static bool scan_digits(Scan *scan) {
  if (!isdigit(peek(scan))) return fail(scan, "a number lacks a digit");
  while (isdigit(peek(scan))) scan->at++;
  return true;
}

static bool scan_number(Scan *scan) {
  take(scan, '-');
  if (!take(scan, '0') && !scan_digits(scan)) return false;
  if (take(scan, '.') && !scan_digits(scan)) return false;
  if (!take(scan, 'e') && !take(scan, 'E')) return true;
  if (!take(scan, '+')) take(scan, '-');
  return scan_digits(scan);
}

static bool scan_word(Scan *scan, const char *word) {
  for (; *word; word++) {
    if (!take(scan, *word)) return fail(scan, "expected a JSON value; text needs double quotes");
  }
  return true;
}

/* Names the habits of Python and JavaScript, which are the usual causes. */
static bool fail_unexpected(Scan *scan, const char *expected) {
  switch (peek(scan)) {
  case '\'': return fail(scan, "JSON strings take double quotes, not single ones");
  case '/':
  case '#': return fail(scan, "JSON has no comments; remove this one");
  case '`': return fail(scan, "a code fence is not JSON; remove it");
  case '<': return fail(scan, "this is HTML or XML, not JSON; fetch the raw file");
  case ']':
  case '}': return fail(scan, "a bracket closes too early, or follows a comma");
  default: return fail(scan, expected);
  }
}

static bool scan_scalar(Scan *scan) {
  int c = peek(scan);
  if (c == '"') return scan_string(scan);
  if (c == '-' || isdigit(c)) return scan_number(scan);
  if (c == 't') return scan_word(scan, "true");
  if (c == 'f') return scan_word(scan, "false");
  if (c == 'n') return scan_word(scan, "null");
  return fail_unexpected(scan, "expected a JSON value; text needs double quotes, and NaN, None "
                               "and True are written null, null and true");
}

static bool scan_key(Scan *scan) {
  if (peek(scan) != '"') return fail_unexpected(scan, "expected a key in double quotes");
  if (!scan_string(scan)) return false;
  skip_space(scan);
  return take(scan, ':') || fail(scan, "expected a colon after the key");
}

enum { RUN_BYTES = 32 };

static uint8_t is_digit(uint8_t byte) {
  return (uint8_t)(byte - '0') < 10;
}

/* Whether these bytes go on with a list such as `10,11, 12`. It reads one byte on either side, and
 * has no branches, so that the compiler checks them all at once. */
static bool continues_whole_numbers(const uint8_t *bytes) {
  uint8_t good = 1;
  for (int i = 0; i < RUN_BYTES; i++) {
    uint8_t before = bytes[i - 1], byte = bytes[i], follows_digit = is_digit(before);
    uint8_t leading_zero = (byte == '0') & (follows_digit ^ 1) & is_digit(bytes[i + 1]);
    good &= (is_digit(byte) & (leading_zero ^ 1)) | ((byte == ',') & follows_digit) |
            ((byte == ' ') & (before == ','));
  }
  return good;
}

/* Nearly all of a trace is lists of hash ids. This moves on to a later element of such a list. */
static void skip_whole_numbers(Scan *scan) {
  const char *at = scan->at;
  while (scan->end - at > RUN_BYTES && continues_whole_numbers((const uint8_t *)at))
    at += RUN_BYTES;
  while (at > scan->at && at[-1] != ',') at--;
  scan->at = at;
}

static bool scan_nested(Scan *scan, int depth) {
  skip_space(scan);
  int c = peek(scan);
  if (c != '{' && c != '[') return scan_scalar(scan);
  if (depth == SCAN_MAX_DEPTH) return fail(scan, "nested over the limit of 100 levels");
  char closer = c == '{' ? '}' : ']';
  scan->at++;
  skip_space(scan);
  if (take(scan, closer)) return true;
  do {
    skip_space(scan);
    if (c == '[' && isdigit(peek(scan))) skip_whole_numbers(scan);
    if ((c == '{' && !scan_key(scan)) || !scan_nested(scan, depth + 1)) return false;
    skip_space(scan);
  } while (take(scan, ','));
  return take(scan, closer) || fail(scan, "expected a comma or the closing bracket");
}

bool scan_json_value(Scan *scan) {
  return scan_nested(scan, 0);
}
