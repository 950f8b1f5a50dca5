/* Stream copies from one descriptor to another. Each returns NULL, or why it stopped. */
#pragma once

const char *unpack_plain(int from, int to);
const char *unpack_gzip(int from, int to);
const char *unpack_zstd(int from, int to);

/* Converts to UTF-8. After a failure, `to` holds the text up to the bad bytes. */
const char *unpack_encoding(int from, int to, const char *encoding);
