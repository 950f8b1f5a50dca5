/* Ctrl-C, SIGTERM and SIGHUP. Compiled Lua cannot be interrupted, so C decides what they do. */
#pragma once

#include <stdbool.h>

void signals_install(void);
/* A closed pipe or a file-size limit then fails the write, not the process. */
void signals_ignore_broken_pipes(void);

/* ffi:begin */
/* How many have come. */
int bl_interrupted(void);
/* While they are deferred, the first one only counts, so that Lua can save what it has; a later
 * one, or a script that has not looked within 5 s, ends the process. Otherwise the first does.
 * Calls nest. */
void bl_defer_interrupts(bool defer);
/* ffi:end */
