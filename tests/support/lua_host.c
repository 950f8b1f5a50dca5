/* Runs a Lua file in the product's own host, so that specs see its modules and C functions.
 *   lua-host FILE [ARGUMENT...] */
#include <stdio.h>

#include "base/signals.h"
#include "script/host.h"

int main(int argc, char **argv) {
  if (argc < 2) {
    fputs("usage: lua-host FILE [ARGUMENT...]\n", stderr);
    return 2;
  }
  signals_ignore_broken_pipes();
  return host_run_file(argc - 1, argv + 1);
}
