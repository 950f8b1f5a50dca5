/* A tokenizer's files as people save them: UTF-16 and compressed ones read like the rest. */
#pragma once

#include <stddef.h>

/* ffi:begin */
/* The whole text as UTF-8, to be freed with the second function. NULL, with the reason in `error`,
 * if it cannot be read. */
char *bl_saved_text_read(const char *path, size_t *size, char *error, size_t error_size);
void bl_saved_text_free(char *text);
/* ffi:end */
