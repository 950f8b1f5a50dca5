/* What it takes to find a free TCP port, and the process that holds one. */
#pragma once

#include <stddef.h>

/* ffi:begin */
/* A port that nothing uses now, or 0. */
int bl_free_port(void);
int bl_read_link(const char *path, char *target, size_t size) __asm__("readlink");
/* ffi:end */
