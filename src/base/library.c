#include "base/library.h"

#include <dlfcn.h>
#include <stddef.h>

const char *library_load(const char *file, const char *const names[], void *table) {
  void *library = dlopen(file, RTLD_LAZY), **functions = (void **)table;
  if (!library) return dlerror();
  for (int i = 0; names[i]; i++) {
    functions[i] = dlsym(library, names[i]);
    if (!functions[i]) return dlerror();
  }
  return NULL;
}
