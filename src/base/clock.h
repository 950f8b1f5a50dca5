#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t clock_timespec_ns(struct timespec time) {
  return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline struct timespec clock_timespec(int64_t ns) {
  return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

static inline int64_t clock_read_ns(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return clock_timespec_ns(time);
}

static inline int64_t clock_now_ns(void) {
  return clock_read_ns(CLOCK_MONOTONIC);
}
