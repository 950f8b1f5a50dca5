/* The one place where C enters Lua. A run returns the process's exit code. */
#pragma once

struct lua_State;

/* Gives a new state the standard libraries and the embedded modules. */
void host_open_libraries(struct lua_State *lua);

/* Runs the command line. */
int host_run_cli(int argc, char **argv);
/* Runs the Lua file argv[0], with the rest as `arg`. */
int host_run_file(int argc, char **argv);
