/* Lists of numbers. Lua's own sort calls back for each comparison, and a search by halves has so
 * many paths that compiling them costs more than it saves. */
#pragma once

#include <lua.h>

/* Opens the module: `sort(list)`, in place and ascending, and `rank(sorted, value)`, which counts
 * the members that are at most `value`. */
int number_lists_open(lua_State *lua);
