#include "script/number_lists.h"

#include <lauxlib.h>
#include <stdlib.h>

static double member(lua_State *lua, int place) {
  lua_rawgeti(lua, 1, place);
  double value = lua_tonumber(lua, -1);
  lua_pop(lua, 1);
  return value;
}

static int length(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  return (int)lua_objlen(lua, 1);
}

static int ascending(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static int sort(lua_State *lua) {
  int count = length(lua);
  double *values = lua_newuserdata(lua, count * sizeof *values);
  for (int i = 0; i < count; i++) values[i] = member(lua, i + 1);
  qsort(values, count, sizeof *values, ascending);
  for (int i = 0; i < count; i++) {
    lua_pushnumber(lua, values[i]);
    lua_rawseti(lua, 1, i + 1);
  }
  return 0;
}

static int rank(lua_State *lua) {
  int low = 0, high = length(lua);
  double value = luaL_checknumber(lua, 2);
  while (low < high) {
    int middle = (low + high + 1) / 2;
    if (member(lua, middle) <= value)
      low = middle;
    else
      high = middle - 1;
  }
  lua_pushinteger(lua, low);
  return 1;
}

int number_lists_open(lua_State *lua) {
  static const luaL_Reg functions[] = {{"sort", sort}, {"rank", rank}, {NULL, NULL}};
  lua_newtable(lua);
  luaL_register(lua, NULL, functions);
  return 1;
}
