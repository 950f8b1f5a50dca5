#include "tokenizer/scanner.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"

static size_t line_number(const Scanner *scanner) {
  size_t line = 1;
  for (size_t at = 0; at < scanner->at; at++) line += scanner->text.data[at] == '\n';
  return line;
}

bool scanner_fail(Scanner *scanner, const char *expected) {
  if (scanner->fault->failed) return false;
  if (scanner->at >= scanner->text.size) {
    return fault_set(scanner->fault, "the file is cut short at line %zu", line_number(scanner));
  }
  return fault_set(scanner->fault, "line %zu: expected %s", line_number(scanner), expected);
}

char scanner_peek(Scanner *scanner) {
  const char *data = scanner->text.data;
  size_t at = scanner->at, size = scanner->text.size;
  while (at < size && (data[at] == ' ' || data[at] == '\n' || data[at] == '\r' || data[at] == '\t'))
    at++;
  scanner->at = at;
  return at < size ? data[at] : '\0';
}

bool scanner_expect(Scanner *scanner, char mark) {
  if (scanner_peek(scanner) != mark) return scanner_fail(scanner, (char[]){'\'', mark, '\'', 0});
  scanner->at++;
  return true;
}

bool scanner_next(Scanner *scanner, char open, size_t index) {
  if (scanner->fault->failed || (index == 0 && !scanner_expect(scanner, open))) return false;
  if (scanner_peek(scanner) != (open == '[' ? ']' : '}')) {
    return index == 0 || scanner_expect(scanner, ',');
  }
  scanner->at++;
  return false;
}

static bool take(Scanner *scanner, const char *word) {
  Text rest = text_slice(scanner->text, scanner->at, scanner->text.size);
  if (!text_starts_with(rest, (Text){word, strlen(word)})) return false;
  scanner->at += strlen(word);
  return true;
}

static bool read_escape(Scanner *scanner, Buffer *out) {
  const char *at = scanner->text.data + scanner->at;
  char meaning[4];
  const char *end = json_read_escape(&at, scanner->text.data + scanner->text.size, meaning, false);
  scanner->at = (size_t)(at - scanner->text.data);
  if (end) buffer_append(out, meaning, (size_t)(end - meaning));
  return end;
}

bool scanner_string(Scanner *scanner, Buffer *out) {
  if (scanner_peek(scanner) != '"') return scanner_fail(scanner, "a string");
  const char *data = scanner->text.data;
  scanner->at++;
  do {
    const char *start = data + scanner->at;
    scanner->at = (size_t)(json_skip_plain(start, data + scanner->text.size, NULL) - data);
    buffer_append(out, start, (size_t)(data + scanner->at - start));
    if (take(scanner, "\"")) return true;
  } while (read_escape(scanner, out));
  /* With no quote to come, the file ends inside this string, perhaps inside an escape. */
  if (!memchr(data + scanner->at, '"', scanner->text.size - scanner->at))
    scanner->at = scanner->text.size;
  return scanner_fail(scanner, "a closing quote or a valid escape");
}

bool scanner_key(Scanner *scanner, Buffer *out) {
  return scanner_string(scanner, out) && scanner_expect(scanner, ':');
}

static bool at_digit(const Scanner *scanner) {
  return scanner->at < scanner->text.size && scanner->text.data[scanner->at] >= '0' &&
         scanner->text.data[scanner->at] <= '9';
}

bool scanner_whole_number(Scanner *scanner, uint32_t limit, uint32_t *number) {
  scanner_peek(scanner);
  uint64_t value = at_digit(scanner) ? 0 : limit;
  while (value < limit && at_digit(scanner)) {
    value = value * 10 + (uint64_t)(scanner->text.data[scanner->at++] - '0');
  }
  *number = (uint32_t)value;
  if (value < limit) return true;
  char expected[48];
  snprintf(expected, sizeof expected, "a whole number under %u", limit);
  return scanner_fail(scanner, expected);
}

/* A number as `digits` times ten to the `exponent`. */
typedef struct {
  uint64_t digits;
  long exponent;
  bool full;
} Decimal;

/* Digits beyond 64 bits count only for their places. False if there is no digit. */
static bool read_digits(Scanner *scanner, Decimal *decimal, bool fraction) {
  size_t start = scanner->at;
  while (at_digit(scanner)) {
    uint64_t digit = (uint64_t)(scanner->text.data[scanner->at++] - '0');
    decimal->full |= decimal->digits > (UINT64_MAX - digit) / 10;
    if (!decimal->full) decimal->digits = decimal->digits * 10 + digit;
    decimal->exponent += decimal->full - fraction;
  }
  return scanner->at > start;
}

static bool read_exponent(Scanner *scanner, Decimal *decimal) {
  enum { BEYOND_ANY_DOUBLE = 9999 };
  bool negative = !take(scanner, "+") && take(scanner, "-");
  Decimal power = {0};
  if (!read_digits(scanner, &power, false)) return false;
  long size = power.digits < BEYOND_ANY_DOUBLE ? (long)power.digits : BEYOND_ANY_DOUBLE;
  decimal->exponent += negative ? -size : size;
  return true;
}

/* Rounds twice, the digits and then their scaling, as Hugging Face's JSON reader does. strtod can
 * differ in the last bit, which decides between Unigram paths that hold the same tokens. */
bool scanner_real_number(Scanner *scanner, double *number) {
  scanner_peek(scanner);
  bool negative = take(scanner, "-");
  Decimal decimal = {0};
  bool valid = read_digits(scanner, &decimal, false);
  if (valid && take(scanner, ".")) valid = read_digits(scanner, &decimal, true);
  if (valid && (take(scanner, "e") || take(scanner, "E"))) valid = read_exponent(scanner, &decimal);
  double digits = (double)decimal.digits, scale = pow(10, (double)labs(decimal.exponent));
  *number = decimal.exponent < 0 ? digits / scale : digits * scale;
  if (negative) *number = -*number;
  return (valid && isfinite(*number)) || scanner_fail(scanner, "a number");
}

json_t *scanner_tree(Scanner *scanner) {
  json_error_t error;
  json_t *tree = json_loadb(scanner->text.data + scanner->at, scanner->text.size - scanner->at,
                            JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, &error);
  if (error.position > 0) scanner->at += (size_t)error.position;
  if (!tree) scanner_fail(scanner, "valid JSON");
  return tree;
}
