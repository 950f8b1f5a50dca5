/* The script thread gives way to the wire, but the programs that it starts must not: a server
 * would be measured at a lower priority. A child inherits its thread's niceness, which only root
 * can undo, so one thread stays at the user's own priority and starts them all. */
#pragma once

/* Lowers the calling thread. Call it once, from the script thread. */
void priority_lower(int niceness);
/* Runs `call` at the priority that the process began with, waits for it, and keeps its errno. */
void priority_call_unlowered(void (*call)(void *), void *argument);
/* From Linux 6.12 on, the calling thread then takes a shared core as soon as it wakes, rather than
 * after the running thread's slice of some milliseconds. It also gives the core back
 * after that long. It gets no more CPU, and needs no privilege. */
void priority_ask_short_slices(int microseconds);
