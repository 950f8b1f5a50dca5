/* Child processes that run this same program: workers, the mock and the keeper of a server. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* ffi:begin */
/* Starts one with `argv` (NULL-ended, from the program's name) and returns its id, or -1.
 * Given `output`, its standard output is a pipe and that is set to the end to read.
 * Given `channel`, its standard error is a socket and that is set to our end of it.
 * It has a process group of its own, so that Ctrl-C reaches only us, and gets SIGTERM if we die. */
int bl_process_start(const char *const *argv, int *output, int *channel);
/* Its exit code, 128 + the signal that ended it, or -1 while it runs. */
int bl_process_status(int id, bool wait);
void bl_process_signal(int id, int number) __asm__("kill");
/* Reads one line of at most `size` bytes, without its end, and closes the descriptor. */
int bl_process_first_line(int output, char *line, int size);
/* Writes all of it to a channel, and ends that direction. */
void bl_process_send(int channel, const char *bytes, size_t size);
/* Reads what has come over a channel; 0 at its end or, unless it is to wait, if nothing has. */
int bl_process_receive(int channel, char *bytes, int size, bool wait);
void bl_process_close(int channel) __asm__("close");
/* ffi:end */
