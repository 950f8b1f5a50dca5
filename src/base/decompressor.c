#include "base/decompressor.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"

enum { PIECE_BYTES = 16384, GZIP_START = 0x1F, ZSTD_START = 0x28, GZIP_WINDOW = 16 + MAX_WBITS };
enum { ZSTD_WINDOW_LOG = 23 }; /* the most that HTTP allows (RFC 9659) */

/* With neither stream, it is an encoding that we cannot read. */
struct Decompressor {
  z_stream zlib;
  ZSTD_DStream *zstd;
  bool whole;
};

static Decompressor *new_zlib(int window_bits) {
  Decompressor *decompressor = xcalloc(1, sizeof *decompressor);
  inflateInit2(&decompressor->zlib, window_bits);
  return decompressor;
}

Decompressor *decompressor_gzip(void) {
  return new_zlib(GZIP_WINDOW);
}

Decompressor *decompressor_zstd(int window_log) {
  Decompressor *decompressor = xcalloc(1, sizeof *decompressor);
  decompressor->zstd = ZSTD_createDStream();
  if (decompressor->zstd)
    ZSTD_DCtx_setParameter(decompressor->zstd, ZSTD_d_windowLogMax, window_log);
  return decompressor;
}

static bool is_word(const char *text, const char *word) {
  size_t size = strlen(word);
  return strncasecmp(text, word, size) == 0 && strchr(" \t\r\n,", text[size]);
}

/* Servers also write "identity" or "utf-8" here, and proxies leave "gzip" on a body that they have
 * decompressed. All those are read as they are. */
Decompressor *decompressor_for(const char *head, char first_byte) {
  static const char HEADER[] = "\ncontent-encoding:";
  const char *name = head ? strcasestr(head, HEADER) : NULL;
  if (!name) return NULL;
  name += strlen(HEADER) + strspn(name + strlen(HEADER), " \t");
  if ((is_word(name, "gzip") || is_word(name, "x-gzip")) && first_byte == GZIP_START)
    return decompressor_gzip();
  if (is_word(name, "zstd") && first_byte == ZSTD_START) return decompressor_zstd(ZSTD_WINDOW_LOG);
  /* "deflate" should have zlib's wrapper, and often has none. */
  if (is_word(name, "deflate"))
    return new_zlib((first_byte & 15) == Z_DEFLATED ? MAX_WBITS : -MAX_WBITS);
  return is_word(name, "br") ? xcalloc(1, sizeof(Decompressor)) : NULL;
}

static bool step(Decompressor *decompressor, ZSTD_inBuffer *in, ZSTD_outBuffer *out) {
  if (decompressor->zstd) {
    size_t result = ZSTD_decompressStream(decompressor->zstd, out, in);
    decompressor->whole = !result;
    return !ZSTD_isError(result);
  }
  z_stream *zlib = &decompressor->zlib;
  if (decompressor->whole) inflateReset(zlib); /* another member follows */
  zlib->next_in = (const Bytef *)in->src + in->pos;
  zlib->avail_in = in->size - in->pos;
  zlib->next_out = out->dst;
  zlib->avail_out = out->size;
  int result = inflate(zlib, Z_SYNC_FLUSH);
  in->pos = in->size - zlib->avail_in;
  out->pos = out->size - zlib->avail_out;
  decompressor->whole = result == Z_STREAM_END;
  return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

bool decompressor_feed(Decompressor *decompressor, const char *bytes, size_t size,
                       ContentSink *sink, void *user) {
  if (!decompressor) return sink(user, bytes, size);
  char piece[PIECE_BYTES];
  ZSTD_inBuffer in = {bytes, size, 0};
  for (bool more = size; more;) {
    ZSTD_outBuffer out = {piece, sizeof piece, 0};
    if (!step(decompressor, &in, &out) || (out.pos && !sink(user, piece, out.pos))) return false;
    more = in.pos < in.size || (out.pos == out.size && !decompressor->whole);
  }
  return true;
}

bool decompressor_is_whole(const Decompressor *decompressor) {
  return !decompressor || decompressor->whole;
}

void decompressor_free(Decompressor *decompressor) {
  if (!decompressor) return;
  inflateEnd(&decompressor->zlib);
  ZSTD_freeDStream(decompressor->zstd);
  free(decompressor);
}
