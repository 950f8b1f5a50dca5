/* Lua values as JSON. lua-cjson's writer has no fixed key order (servers cache by prefix, so order
 * matters), no empty array, and only 14 digits. util/json.lua describes the metatables. */
#pragma once

#include <lua.h>

/* Opens the module, which is one function: (value, indented) -> text. */
int json_writer_open(lua_State *lua);
