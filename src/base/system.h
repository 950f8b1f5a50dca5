/* What Lua needs to know of the process and the machine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* ffi:begin */
typedef struct {
  double cpu_s, rss_mb, peak_rss_mb;
} BlUsage;

typedef struct {
  char name[65], kernel[65], machine[65];
  int cores;
} BlHost;

const char *bl_version(void);
double bl_now(void);
double bl_unix_time(void);
/* Returns early on a signal. */
void bl_sleep(double seconds);
/* Sets columns and rows; false if the descriptor is no terminal. */
bool bl_terminal_size(int descriptor, int size[2]);
/* False if a write would have to wait: a full pipe, or a terminal stopped by Ctrl-S. */
bool bl_writable(int descriptor);
void bl_usage(BlUsage *usage);
void bl_host(BlHost *host);
double bl_descriptor_limit(void);
double bl_random_key(void);
const char *bl_error_text(int number) __asm__("strerror");
/* ffi:end */
