#include "script/host.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/secret_names.h"
#include "script/assets.h"
#include "script/json_reader.h"
#include "script/json_writer.h"
#include "script/lua_heap.h"
#include "script/number_lists.h"

int luaopen_cjson(lua_State *lua);
int luaopen_yaml(lua_State *lua);

typedef struct {
  int argc;
  char **argv;
  const char *program;
  int exit_code;
} Invocation;

static int compare_names(const void *name, const void *asset) {
  return strcmp(name, ((const Asset *)asset)->name);
}

static const Asset *find_asset(const char *name) {
  return bsearch(name, asset_index, asset_count, sizeof(Asset), compare_names);
}

static int read_asset(lua_State *lua) {
  const Asset *asset = find_asset(luaL_checkstring(lua, 1));
  if (!asset) return 0;
  lua_pushlstring(lua, asset_bytes + asset->offset, asset->size);
  return 1;
}

static int list_assets(lua_State *lua) {
  lua_createtable(lua, (int)asset_count, 0);
  for (size_t i = 0; i < asset_count; i++) {
    lua_pushstring(lua, asset_index[i].name);
    lua_rawseti(lua, -2, (int)i + 1);
  }
  return 1;
}

static int check_secret_name(lua_State *lua) {
  lua_pushboolean(lua, lua_isstring(lua, 1) && is_secret_name(lua_tostring(lua, 1)));
  return 1;
}

static int open_embedded(lua_State *lua) {
  static const luaL_Reg functions[] = {{"read", read_asset},
                                       {"names", list_assets},
                                       {"is_secret_name", check_secret_name},
                                       {NULL, NULL}};
  lua_newtable(lua);
  luaL_register(lua, NULL, functions);
  return 1;
}

/* The metamethod of package.preload, so that built-in modules win over files on the path. */
static int find_module(lua_State *lua) {
  const Asset *asset = find_asset(lua_pushfstring(lua, "module:%s", luaL_checkstring(lua, 2)));
  if (!asset) return 0;
  const char *path = luaL_gsub(lua, lua_tostring(lua, 2), ".", "/");
  const char *chunk_name = lua_pushfstring(lua, "=[%s.lua]", path);
  if (luaL_loadbuffer(lua, asset_bytes + asset->offset, asset->size, chunk_name)) lua_error(lua);
  return 1;
}

/* The path of one request is longer than the JIT expects of a trace. Compiling one costs as much as
 * thousands of calls, which code that runs only at the start or the end never earns back. maxsnap
 * is out of reach, since LuaJIT 2.1 can corrupt its stack when a trace meets that limit. */
static const char JIT_SETTINGS[] =
    "jit.opt.start('hotloop=500', 'hotexit=50', 'maxtrace=4000', 'maxrecord=16000', "
    "'maxsnap=32000', 'maxmcode=16384', 'sizemcode=256', 'maxirconst=2000', 'loopunroll=20')";

void host_open_libraries(lua_State *lua) {
  static const luaL_Reg modules[] = {{"cjson", luaopen_cjson},
                                     {"yaml", luaopen_yaml},
                                     {"benchlua.json_reader", json_reader_open},
                                     {"benchlua.json_writer", json_writer_open},
                                     {"benchlua.number_lists", number_lists_open},
                                     {"benchlua.embedded", open_embedded},
                                     {NULL, NULL}};
  luaL_openlibs(lua);
  if (luaL_dostring(lua, JIT_SETTINGS)) lua_error(lua);
  lua_getglobal(lua, "package");
  lua_getfield(lua, -1, "preload");
  luaL_register(lua, NULL, modules);
  lua_newtable(lua);
  lua_pushcfunction(lua, find_module);
  lua_setfield(lua, -2, "__index");
  lua_setmetatable(lua, -2);
  lua_pop(lua, 2);
}

static int add_traceback(lua_State *lua) {
  luaL_traceback(lua, lua, lua_tostring(lua, 1), 1);
  return 1;
}

static int run_protected(lua_State *lua) {
  Invocation *call = lua_touserdata(lua, 1);
  host_open_libraries(lua);
  lua_createtable(lua, call->argc, 1);
  for (int i = 0; i < call->argc; i++) {
    lua_pushstring(lua, call->argv[i]);
    lua_rawseti(lua, -2, i);
  }
  lua_setglobal(lua, "arg");
  lua_pushcfunction(lua, add_traceback);
  if (luaL_loadstring(lua, call->program) || lua_pcall(lua, 0, 1, -2)) return lua_error(lua);
  call->exit_code = (int)lua_tointeger(lua, -1);
  return 0;
}

static int run(const char *program, int argc, char **argv) {
  /* Never closed: freeing a heap that the kernel is about to drop only delays the exit. */
  static lua_State *lua;
  Invocation call = {.argc = argc, .argv = argv, .program = program, .exit_code = 2};
  lua = lua_newstate(lua_heap_resize, NULL);
  if (!lua || lua_cpcall(lua, run_protected, &call)) {
    fprintf(stderr, "benchlua: %s\n", lua ? lua_tostring(lua, -1) : "out of memory");
  }
  return call.exit_code;
}

int host_run_cli(int argc, char **argv) {
  return run("return require('benchlua.cli.main').main(arg)", argc, argv);
}

int host_run_file(int argc, char **argv) {
  return run("return dofile(arg[0])", argc, argv);
}
