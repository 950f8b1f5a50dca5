#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

int bl_file_info(const char *path, BlFileInfo *info) {
  struct stat status;
  if (stat(path, &status)) return -1;
  *info = (BlFileInfo){.is_directory = S_ISDIR(status.st_mode),
                       .is_regular = S_ISREG(status.st_mode),
                       .size = (double)status.st_size,
                       .mtime = (double)clock_timespec_ns(status.st_mtim) / 1e9};
  return 0;
}

int bl_lock_directory(const char *path) {
  int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0 || !flock(descriptor, LOCK_EX | LOCK_NB)) return descriptor;
  close(descriptor);
  return -1;
}

const char *bl_directory_next(void *directory) {
  const struct dirent *entry = readdir(directory);
  return entry ? entry->d_name : NULL;
}
