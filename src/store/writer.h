/* Appends to a new file from a thread of its own, so that a slow disk delays no send. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* ffi:begin */
typedef struct BlWriter BlWriter;

/* NULL, with errno set, if the file exists or cannot be made. Only its owner may read a
 * private one. */
BlWriter *bl_writer_open(const char *path, bool is_private);
/* Copies the bytes. Both return 0, or the errno of the first write that failed, after which
 * nothing more is written. ENOBUFS means that the disk fell 64 MiB behind. */
int bl_writer_append(BlWriter *writer, const char *bytes, size_t size);
int bl_writer_close(BlWriter *writer);
/* ffi:end */
