/* `benchlua mock`: a simulated LLM server whose timing is known. */
#pragma once

/* Serves until SIGINT or SIGTERM, and returns the exit code. argv[0] is "mock". */
int mock_main(int argc, char **argv);
