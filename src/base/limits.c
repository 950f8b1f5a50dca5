#include "base/limits.h"

#include <sys/resource.h>

long descriptors_raise(void) {
  struct rlimit limit = {0};
  getrlimit(RLIMIT_NOFILE, &limit);
  struct rlimit raised = {limit.rlim_max, limit.rlim_max};
  return (long)(setrlimit(RLIMIT_NOFILE, &raised) ? limit.rlim_cur : raised.rlim_cur);
}
