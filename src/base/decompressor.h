/* Unpacks a reply or a file as its bytes come. NULL stands for bytes that are not packed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Decompressor Decompressor;

/* Returns false to stop. */
typedef bool ContentSink(void *user, const char *bytes, size_t size);

Decompressor *decompressor_gzip(void);
/* It refuses a window of over 2^`window_log` bytes. */
Decompressor *decompressor_zstd(int window_log);
/* By a reply's Content-Encoding. `head` holds the response's header lines, or is NULL. */
Decompressor *decompressor_for(const char *head, char first_byte);
/* Hands over, in bounded pieces, all that these bytes yield. False if they are damaged, or if the
 * sink stopped. */
bool decompressor_feed(Decompressor *decompressor, const char *bytes, size_t size,
                       ContentSink *sink, void *user);
/* Whether the compressed stream has come to its end. */
bool decompressor_is_whole(const Decompressor *decompressor);
void decompressor_free(Decompressor *decompressor);
