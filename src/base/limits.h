#pragma once

/* Raises the soft limit on open files to the hard one, and returns it. */
long descriptors_raise(void);
