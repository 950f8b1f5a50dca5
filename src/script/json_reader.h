/* JSON as Lua values. lua-cjson looks at a byte a step, calls strtod for each number and grows each
 * table from nothing, which is too slow for a recording of gigabytes. It still words the errors. */
#pragma once

#include <lua.h>

/* Opens the module, which is one function: (text, metatable of an empty array, value for null,
 * optional set of the only members to read, its size, lenient) -> true and the value, or nothing.
 * A lenient reading takes what lua-cjson does (any number of strtod's, control codes in strings,
 * 1,000 levels), and half a surrogate pair as U+FFFD. */
int json_reader_open(lua_State *lua);
