#include "store/unpack.h"

#include <errno.h>
#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include "base/decompressor.h"

enum { BLOCK_BYTES = 64 * 1024, ZSTD_WINDOW_LOG = 27 };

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

static bool copy_write(void *user, const char *data, size_t size) {
  Copy *copy = user;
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
      break;
    }
    data += done;
    size -= (size_t)done;
  }
  return !copy->problem;
}

/* Frees the decompressor. */
static const char *unpack(int from, int to, Decompressor *decompressor, const char *damaged,
                          const char *cut_short) {
  Copy copy = {.from = from, .to = to};
  for (size_t size; (size = copy_read(&copy, 0)) > 0;) {
    bool fed = decompressor_feed(decompressor, copy.in, size, copy_write, &copy);
    if (!fed && !copy.problem) copy.problem = damaged;
  }
  if (!copy.problem && !decompressor_is_whole(decompressor)) copy.problem = cut_short;
  decompressor_free(decompressor);
  return copy.problem;
}

const char *unpack_plain(int from, int to) {
  return unpack(from, to, NULL, NULL, NULL);
}

/* Not gzread: it stops without an error at whatever follows the last member, so rows that were
 * appended to a packed file would be lost in silence. */
const char *unpack_gzip(int from, int to) {
  return unpack(from, to, decompressor_gzip(), "its gzip data is damaged; fetch or pack it again",
                "its gzip data is cut short; fetch or pack it again");
}

const char *unpack_zstd(int from, int to) {
  return unpack(
      from, to, decompressor_zstd(ZSTD_WINDOW_LOG),
      "its zstd data is damaged, or needs a window over 128 MiB; unpack it yourself to see which",
      "its zstd data is cut short; fetch or pack it again");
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
