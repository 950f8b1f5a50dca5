#include <string.h>

#include "base/signals.h"
#include "script/host.h"
#if __has_include("mock/mock.h")
#include "mock/mock.h"
#endif

int main(int argc, char **argv) {
#if __has_include("mock/mock.h")
  if (argc > 1 && strcmp(argv[1], "mock") == 0) return mock_main(argc - 1, argv + 1);
#endif
  signals_install();
  return host_run_cli(argc, argv);
}
