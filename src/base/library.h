/* Libraries that few runs need. Linking libcurl and libmicrohttpd would load thirty more with them,
 * which takes longer than all the rest of the start. */
#pragma once

/* For a list of functions, given as a macro: the members of a table of them, and their names. */
#define LIBRARY_MEMBER(function) __typeof__(function) *(function);
#define LIBRARY_NAME(function) #function,

/* Fills the table with the functions in `names`, which ends in NULL. Returns NULL, or why not. */
const char *library_load(const char *file, const char *const names[], void *table);
