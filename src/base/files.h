/* The file operations that Lua's own library lacks. Failure is -1 or NULL, with errno set. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* ffi:begin */
typedef struct {
  bool is_directory, is_regular;
  double size, mtime;
} BlFileInfo;

int bl_file_info(const char *path, BlFileInfo *info);
int bl_make_directory(const char *path, unsigned mode) __asm__("mkdir");
/* A descriptor that holds the folder until it is closed or the process dies, or -1. */
int bl_lock_directory(const char *path);
void bl_unlock_directory(int descriptor) __asm__("close");
const char *bl_working_directory(char *out, size_t size) __asm__("getcwd");
/* The path without symbolic links. `out` holds 4096 bytes. */
const char *bl_real_path(const char *path, char *out) __asm__("realpath");
void *bl_directory_open(const char *path) __asm__("opendir");
/* NULL at the end. */
const char *bl_directory_next(void *directory);
void bl_directory_close(void *directory) __asm__("closedir");
/* ffi:end */
