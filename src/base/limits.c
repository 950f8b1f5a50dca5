#include "base/limits.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

long descriptors_raise(void) {
  struct rlimit limit = {0};
  getrlimit(RLIMIT_NOFILE, &limit);
  struct rlimit raised = {limit.rlim_max, limit.rlim_max};
  return (long)(setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : raised.rlim_cur);
}

void descriptors_reserve(long count) {
  long highest = descriptors_raise() - 1, wanted = count + count / 8 + 64;
  int descriptor =
      fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, (int)(wanted < highest ? wanted : highest));
  if (descriptor >= 0) close(descriptor);
}
