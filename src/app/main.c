#include <string.h>

#include "base/signals.h"
#include "mock/mock.h"
#include "script/host.h"

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "mock") == 0) return mock_main(argc - 1, argv + 1);
  signals_install();
  return host_run_cli(argc, argv);
}
