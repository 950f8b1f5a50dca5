#pragma once

/* Raises the soft limit on open files to the hard one, and returns it. */
long descriptors_raise(void);
/* Has the kernel make room for about this many now. In a process with threads, each doubling of
 * its table waits tens of milliseconds, inside whichever socket() call needed it. */
void descriptors_reserve(long count);
