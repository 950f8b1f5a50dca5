#include "store/unpack.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum { BLOCK_BYTES = 64 * 1024 };

/* Text packs 3 to 20 times. These stop an archive that was made to fill the disk. */
enum { MAX_RATIO = 200, ALWAYS_ALLOWED_BYTES = 256 * 1024 * 1024 };

typedef struct {
  int from, to;
  int64_t read_bytes, written_bytes;
  const char *problem;
  char in[BLOCK_BYTES], out[BLOCK_BYTES];
} Copy;

/* Reads behind the first `kept` bytes of the input block. Returns 0 at the end or on a problem. */
static size_t copy_read(Copy *copy, size_t kept) {
  if (copy->problem) return 0;
  ssize_t got = read(copy->from, copy->in + kept, sizeof copy->in - kept);
  if (got < 0) {
    copy->problem = strerror(errno);
    return 0;
  }
  copy->read_bytes += got;
  return (size_t)got;
}

static void copy_write(Copy *copy, const char *data, size_t size) {
  copy->written_bytes += (int64_t)size;
  if (copy->written_bytes > ALWAYS_ALLOWED_BYTES &&
      copy->written_bytes / MAX_RATIO > copy->read_bytes) {
    copy->problem = "it unpacks to over 256 MiB and over 200 times its size; if that is right, "
                    "unpack it yourself";
  }
  while (size > 0 && !copy->problem) {
    ssize_t done = write(copy->to, data, size);
    if (done < 0) {
      copy->problem = "its unpacked copy could not be written; set TMPDIR to a folder with room";
      return;
    }
    data += done;
    size -= (size_t)done;
  }
}

const char *unpack_plain(int from, int to) {
  Copy copy = {.from = from, .to = to};
  for (size_t size; (size = copy_read(&copy, 0)) > 0;) copy_write(&copy, copy.in, size);
  return copy.problem;
}

/* Not gzread: it stops without an error at whatever follows the last member, so rows that were
 * appended to a packed file would be lost in silence. */
const char *unpack_gzip(int from, int to) {
  Copy copy = {.from = from, .to = to};
  z_stream stream = {0};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) return "out of memory";
  bool whole = false;
  for (size_t size; (size = copy_read(&copy, 0)) > 0;) {
    stream.next_in = (Bytef *)copy.in;
    stream.avail_in = (uInt)size;
    do {
      if (whole) inflateReset(&stream); /* joined files are a valid gzip file */
      stream.next_out = (Bytef *)copy.out;
      stream.avail_out = sizeof copy.out;
      int status = inflate(&stream, Z_NO_FLUSH);
      whole = status == Z_STREAM_END;
      if (!whole && status != Z_OK && status != Z_BUF_ERROR) {
        copy.problem = "its gzip data is damaged; fetch or pack it again";
      }
      copy_write(&copy, copy.out, sizeof copy.out - stream.avail_out);
    } while (!copy.problem && (stream.avail_in > 0 || (!whole && stream.avail_out == 0)));
  }
  inflateEnd(&stream);
  if (!copy.problem && !whole) return "its gzip data is cut short; fetch or pack it again";
  return copy.problem;
}

const char *unpack_zstd(int from, int to) {
  Copy copy = {.from = from, .to = to};
  ZSTD_DStream *stream = ZSTD_createDStream();
  if (!stream) return "out of memory";
  size_t pending = 1;
  for (size_t size; (size = copy_read(&copy, 0)) > 0;) {
    ZSTD_inBuffer in = {copy.in, size, 0};
    ZSTD_outBuffer out;
    do {
      out = (ZSTD_outBuffer){copy.out, sizeof copy.out, 0};
      pending = ZSTD_decompressStream(stream, &out, &in);
      if (ZSTD_isError(pending)) {
        copy.problem = "its zstd data is damaged, or needs a window over 128 MiB; unpack it "
                       "yourself to see which";
      }
      copy_write(&copy, copy.out, out.pos);
    } while (!copy.problem && (in.pos < in.size || (pending > 0 && out.pos == out.size)));
  }
  ZSTD_freeDStream(stream);
  if (!copy.problem && pending > 0) return "its zstd data is cut short; fetch or pack it again";
  return copy.problem;
}

const char *unpack_encoding(int from, int to, const char *encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if ((intptr_t)converter == -1) return "no encoding has that name; `iconv -l` lists them";
  Copy copy = {.from = from, .to = to};
  size_t left = 0;
  for (size_t size; (size = copy_read(&copy, left)) > 0;) {
    char *in = copy.in;
    left += size;
    int error;
    do {
      char *out = copy.out;
      size_t room = sizeof copy.out;
      error = iconv(converter, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
      copy_write(&copy, copy.out, sizeof copy.out - room);
    } while (error == E2BIG && !copy.problem);
    if (error == EILSEQ) copy.problem = "it holds bytes that are not text in that encoding";
    memmove(copy.in, in, left);
  }
  iconv_close(converter);
  if (!copy.problem && left > 0) return "it ends in the middle of a character";
  return copy.problem;
}
