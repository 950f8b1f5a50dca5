/* The one place that decides which encoding a user's file has. iconv does the converting.
 *
 * Detection libraries guess from letter frequencies, and so misread short files: uchardet takes the
 * UTF-8 "Café" for Windows-1250, and neither it nor libmagic knows UTF-16 without a byte-order
 * mark. Such files must read right, so these fixed rules decide. */
#pragma once

#include <stdint.h>

typedef struct {
  const char *name;  /* iconv's; NULL for UTF-8, and for an unknown encoding */
  int64_t first_bad; /* in a code page, known or not, the first byte that is not UTF-8; else -1 */
} Encoding;

Encoding encoding_of(int fd);
