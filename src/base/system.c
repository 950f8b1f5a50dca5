#include "base/system.h"

#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/rng.h"

const char *bl_version(void) {
  return BENCHLUA_VERSION;
}

double bl_now(void) {
  return (double)clock_now_ns() / 1e9;
}

double bl_unix_time(void) {
  return (double)clock_read_ns(CLOCK_REALTIME) / 1e9;
}

void bl_sleep(double seconds) {
  struct timespec time = clock_timespec((int64_t)(seconds * 1e9));
  if (seconds > 0) nanosleep(&time, NULL);
}

bool bl_terminal_size(int descriptor, int size[2]) {
  struct winsize window;
  if (ioctl(descriptor, TIOCGWINSZ, &window)) return false;
  size[0] = window.ws_col ? window.ws_col : 80;
  size[1] = window.ws_row ? window.ws_row : 24;
  return true;
}

bool bl_writable(int descriptor) {
  struct pollfd wait = {.fd = descriptor, .events = POLLOUT};
  return poll(&wait, 1, 0) == 1 && wait.revents == POLLOUT;
}

/* 0 where it cannot be read, as when descriptors have run out. */
static double resident_mb(void) {
  char line[128] = "";
  FILE *file = fopen("/proc/self/statm", "re");
  if (!file) return 0;
  const char *second = fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
  fclose(file);
  return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) / 1048576 : 0;
}

void bl_usage(BlUsage *usage) {
  struct rusage self;
  getrusage(RUSAGE_SELF, &self);
  usage->cpu_s = (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e9;
  usage->peak_rss_mb = (double)self.ru_maxrss / 1024;
  usage->rss_mb = resident_mb();
}

void bl_host(BlHost *host) {
  struct utsname names = {0};
  uname(&names);
  snprintf(host->name, sizeof host->name, "%s", names.nodename);
  snprintf(host->kernel, sizeof host->kernel, "%s", names.release);
  snprintf(host->machine, sizeof host->machine, "%s", names.machine);
  cpu_set_t allowed;
  host->cores = sched_getaffinity(0, sizeof allowed, &allowed) ? 1 : CPU_COUNT(&allowed);
}

double bl_descriptor_limit(void) {
  return (double)descriptors_raise();
}

double bl_random_key(void) {
  uint64_t bits;
  if (getrandom(&bits, sizeof bits, 0) != sizeof bits) {
    bits = rng_mix(clock_read_ns(CLOCK_REALTIME) ^ getpid());
  }
  return (double)(bits >> 11);
}
