#include "store/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "store/encoding.h"
#include "store/unpack.h"

enum { BLOCK_BYTES = 128 * 1024, MAX_WHOLE_BYTES = 1 << 30 };

typedef struct {
  char bytes[8];
  size_t size;
} Magic;

static Magic read_magic(int fd) {
  Magic magic = {0};
  ssize_t got = pread(fd, magic.bytes, sizeof magic.bytes, 0);
  magic.size = got > 0 ? (size_t)got : 0;
  return magic;
}

static bool magic_is(const Magic *magic, const char *bytes, size_t size) {
  return magic->size >= size && memcmp(magic->bytes, bytes, size) == 0;
}

static bool fail(TextFile *file, const char *problem) {
  snprintf(file->problem, sizeof file->problem, "%s", problem);
  return false;
}

/* Makes an empty temporary file the current one, and returns the one before it, or -1. */
static int begin_copy(TextFile *file) {
  const char *folder = getenv("TMPDIR");
  if (!folder || !*folder) folder = "/tmp";
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/benchlua-XXXXXX", folder);
  int copy = file->copies_in_memory ? memfd_create("text", 0) : mkstemp(path);
  if (copy < 0) {
    snprintf(file->problem, sizeof file->problem,
             "no temporary copy can be made in %.150s (%s); set TMPDIR to a writable folder",
             folder, strerror(errno));
    return -1;
  }
  if (!file->copies_in_memory) unlink(path);
  fcntl(copy, F_SETFD, FD_CLOEXEC);
  int original = file->fd;
  lseek(original, 0, SEEK_SET);
  file->fd = copy;
  return original;
}

static bool replace_by(TextFile *file, const char *(*unpack)(int from, int to)) {
  int original = begin_copy(file);
  if (original < 0) return false;
  const char *problem = unpack(original, file->fd);
  close(original);
  return !problem || fail(file, problem);
}

static bool convert(TextFile *file, const char *encoding) {
  int original = begin_copy(file);
  if (original < 0) return false;
  const char *problem = unpack_encoding(original, file->fd, encoding);
  close(original);
  if (!problem) return true;
  int64_t converted_bytes = lseek(file->fd, 0, SEEK_END);
  if (converted_bytes > 0) file->problem_line = text_file_line(file, converted_bytes);
  snprintf(file->problem, sizeof file->problem, "cannot be read as %.40s: %s", encoding, problem);
  return false;
}

static bool make_plain(TextFile *file) {
  struct stat status;
  if (fstat(file->fd, &status) != 0) return fail(file, strerror(errno));
  if (S_ISDIR(status.st_mode)) return fail(file, "is a folder; name a file inside it");
  if (S_ISCHR(status.st_mode)) return fail(file, "is a device; name a file or a pipe");
  if (!S_ISREG(status.st_mode) && !replace_by(file, unpack_plain)) return false;
  Magic magic = read_magic(file->fd);
  if (magic_is(&magic, "\x1f\x8b", 2)) return replace_by(file, unpack_gzip);
  /* The second form is a skippable frame, with which pzstd starts its files. */
  if (magic_is(&magic, "\x28\xb5\x2f\xfd", 4) || magic_is(&magic, "\x50\x2a\x4d\x18", 4)) {
    return replace_by(file, unpack_zstd);
  }
  return true;
}

static const char *foreign_format(const Magic *magic) {
  if (magic_is(magic, "PAR1\x15", 5) || magic_is(magic, "PAR1\0", 5)) {
    return "is a Parquet file; convert it with: python3 -c \"import sys, pandas; "
           "pandas.read_parquet(sys.argv[1]).to_json('rows.jsonl', orient='records', "
           "lines=True)\" FILE";
  }
  if (magic_is(magic, "ARROW1\0", 7) || magic_is(magic, "\xff\xff\xff\xff", 4)) {
    return "is an Arrow file; export it as JSON Lines";
  }
  if (magic_is(magic, "PK\3\4", 4) || magic_is(magic, "\xd0\xcf\x11\xe0", 4)) {
    return "is a spreadsheet or a zip archive; save the sheet as CSV, or unpack the archive";
  }
  if (magic_is(magic, "\xfd\x37zXZ", 5) ||
      (magic_is(magic, "BZh", 3) && memcmp(magic->bytes + 4, "1AY&", 4) == 0)) {
    return "is packed with xz or bzip2; unpack it, or pack it with gzip or zstd";
  }
  return NULL;
}

static bool unpack_text(TextFile *file) {
  if (!make_plain(file)) return false;
  Magic magic = read_magic(file->fd);
  const char *foreign = foreign_format(&magic);
  return !foreign || fail(file, foreign);
}

bool text_file_open(TextFile *file, int fd, const char *encoding) {
  *file = (TextFile){.fd = fd, .copies_in_memory = file->copies_in_memory};
  if (fd < 0) return fail(file, strerror(errno));
  if (unpack_text(file)) {
    Encoding found = encoding ? (Encoding){.name = encoding} : encoding_of(file->fd);
    if (found.first_bad >= 0 && !found.name) {
      file->problem_line = text_file_line(file, found.first_bad);
      return fail(file, "is not UTF-8 text; save the file as UTF-8");
    }
    file->guessed_1252 = !encoding && found.first_bad >= 0;
    if (!found.name || convert(file, found.name)) return true;
  }
  text_file_close(file);
  return false;
}

char *bl_text_file_read(TextFile *file, const char *path, size_t *size) {
  file->copies_in_memory = true;
  text_file_open(file, open(path, O_RDONLY | O_CLOEXEC), NULL);
  if (file->fd < 0) return NULL;
  Magic magic = read_magic(file->fd);
  off_t start = magic_is(&magic, "\xef\xbb\xbf", 3) ? 3 : 0;
  *size = (size_t)(lseek(file->fd, 0, SEEK_END) - start);
  char *text = *size <= MAX_WHOLE_BYTES ? xmalloc(*size + 1) : NULL;
  if (!text || pread(file->fd, text, *size, start) != (ssize_t)*size) {
    fail(file, text ? "changed while it was read" : "is over 1 GiB");
    free(text);
    text = NULL;
  }
  text_file_close(file);
  return text;
}

int64_t text_file_line(const TextFile *file, int64_t offset) {
  char block[BLOCK_BYTES];
  char previous = 0;
  int64_t line = 1;
  for (int64_t at = 0; at < offset;) {
    size_t wanted = offset - at < BLOCK_BYTES ? (size_t)(offset - at) : BLOCK_BYTES;
    ssize_t got = pread(file->fd, block, wanted, at);
    if (got <= 0) break;
    for (ssize_t i = 0; i < got; i++) {
      line += block[i] == '\r' || (block[i] == '\n' && previous != '\r');
      previous = block[i];
    }
    at += got;
  }
  return line;
}

void text_file_close(TextFile *file) {
  if (file->fd >= 0) close(file->fd);
  file->fd = -1;
}
