/* The one place where C enters Lua. Both return the process's exit code. */
#pragma once

/* Runs the command line. */
int host_run_cli(int argc, char **argv);
/* Runs the Lua file argv[0], with the rest as `arg`. */
int host_run_file(int argc, char **argv);
