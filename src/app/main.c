#include <string.h>

#include "base/keeper.h"
#include "base/signals.h"
#include "mock/mock.h"
#include "script/host.h"

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "mock") == 0) return mock_main(argc - 1, argv + 1);
  if (argc > 2 && strcmp(argv[1], "--keep") == 0) return keeper_main(argv + 2);
  signals_install();
  return host_run_cli(argc, argv);
}
