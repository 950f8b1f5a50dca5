#include "store/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8proc.h>

#include "store/unpack.h"

enum { BLOCK_BYTES = 128 * 1024, MAX_CHARACTER_BYTES = 4 };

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
  int copy = mkstemp(path);
  if (copy < 0) {
    snprintf(file->problem, sizeof file->problem,
             "no temporary copy can be made in %.150s (%s); set TMPDIR to a writable folder",
             folder, strerror(errno));
    return -1;
  }
  unlink(path);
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

static const char *wide_encoding(const Magic *magic) {
  if (magic_is(magic, "\xff\xfe\0\0", 4)) return "UTF-32LE";
  if (magic_is(magic, "\0\0\xfe\xff", 4)) return "UTF-32BE";
  if (magic_is(magic, "\xff\xfe", 2)) return "UTF-16LE";
  if (magic_is(magic, "\xfe\xff", 2)) return "UTF-16BE";
  const char *b = magic->bytes;
  if (magic->size >= 4 && b[0] && !b[1] && b[2] && !b[3]) return "UTF-16LE";
  if (magic->size >= 4 && !b[0] && b[1] && !b[2] && b[3]) return "UTF-16BE";
  return NULL;
}

/* What the bytes above ASCII say about a file's encoding. */
typedef struct {
  int64_t first_bad;                    /* the offset of the first byte that is not UTF-8, or -1 */
  int64_t characters;                   /* well-formed ones of several bytes */
  int64_t bad_bytes, crowded_bad_bytes; /* crowded: followed by another byte above ASCII */
} Survey;

static size_t skip_ascii(const unsigned char *data, size_t at, size_t size) {
  for (uint64_t words[4]; at + sizeof words <= size; at += sizeof words) {
    memcpy(words, data + at, sizeof words);
    if ((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U) break;
  }
  while (at < size && data[at] < 0x80) at++;
  return at;
}

static Survey survey_bytes(int fd) {
  Survey survey = {.first_bad = -1};
  unsigned char block[BLOCK_BYTES];
  int64_t offset = 0;
  for (ssize_t got; (got = pread(fd, block, sizeof block, offset)) > 0;) {
    size_t size = (size_t)got;
    size_t stop = size == sizeof block ? size - MAX_CHARACTER_BYTES : size;
    size_t at = 0;
    while ((at = skip_ascii(block, at, stop)) < stop) {
      utf8proc_int32_t code;
      utf8proc_ssize_t width = utf8proc_iterate(block + at, (utf8proc_ssize_t)(size - at), &code);
      if (width > 0) {
        survey.characters++;
        at += (size_t)width;
        continue;
      }
      if (survey.first_bad < 0) survey.first_bad = offset + (int64_t)at;
      survey.bad_bytes++;
      at++;
      survey.crowded_bad_bytes += at < size && block[at] >= 0x80;
    }
    offset += (int64_t)at;
  }
  return survey;
}

/* Western accents stand alone among ASCII letters. Cyrillic and East Asian code pages fill whole
 * words with high bytes, and a damaged UTF-8 file has good characters too: those are not guessed.
 */
static bool make_utf8(TextFile *file) {
  Survey survey = survey_bytes(file->fd);
  if (survey.first_bad < 0) return true;
  if (survey.characters == 0 && survey.crowded_bad_bytes * 4 <= survey.bad_bytes) {
    file->guessed_1252 = true;
    return convert(file, "WINDOWS-1252");
  }
  file->problem_line = text_file_line(file, survey.first_bad);
  return fail(file, "is not UTF-8 text; save the file as UTF-8, or name its encoding, as in "
                    "encoding = \"GB18030\"");
}

static bool prepare(TextFile *file, const char *encoding) {
  if (!make_plain(file)) return false;
  Magic magic = read_magic(file->fd);
  const char *foreign = foreign_format(&magic);
  if (foreign) return fail(file, foreign);
  if (!encoding) encoding = wide_encoding(&magic);
  return encoding ? convert(file, encoding) : make_utf8(file);
}

bool text_file_open(TextFile *file, int fd, const char *encoding) {
  *file = (TextFile){.fd = fd};
  if (prepare(file, encoding)) return true;
  text_file_close(file);
  return false;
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
