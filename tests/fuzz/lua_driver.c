/* Fuzzes a parser written in Lua. FUZZ_SCRIPT returns a function of the input; an error that
 * escapes it is a finding. A line hook tells libFuzzer which paths the input took. */
#include <lauxlib.h>
#include <luajit.h>

#include "base/rng.h"
#include "fuzz.h"
#include "script/host.h"

#ifndef FUZZ_SCRIPT
#define FUZZ_SCRIPT "" /* set by the build */
#endif

enum { EDGE_COUNT = 1 << 15 };

__attribute__((used, section("__libfuzzer_extra_counters"))) static uint8_t edges[EDGE_COUNT];
static uint64_t last_place;

static void count_line(lua_State *lua, lua_Debug *frame) {
  lua_getinfo(lua, "S", frame);
  /* Not the source's address, which differs between runs, so that a seeded run repeats. */
  uint64_t function = (uint64_t)frame->lastlinedefined << 16 | strlen(frame->short_src);
  uint64_t place = rng_mix(function << 16 | (uint64_t)frame->currentline);
  edges[(place ^ last_place >> 1) % EDGE_COUNT]++;
  last_place = place;
}

static void require_success(lua_State *lua, int status) {
  if (status != 0) fprintf(stderr, "%s\n", lua_tostring(lua, -1));
  REQUIRE(status == 0);
}

static lua_State *load_target(void) {
  lua_State *lua = luaL_newstate();
  host_open_libraries(lua);
  luaJIT_setmode(lua, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF); /* compiled code skips hooks */
  require_success(lua, luaL_dofile(lua, FUZZ_SCRIPT));
  lua_sethook(lua, count_line, LUA_MASKLINE, 0);
  return lua;
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
  static lua_State *lua;
  if (!lua) lua = load_target();
  last_place = 0;
  lua_pushvalue(lua, -1);
  lua_pushlstring(lua, (const char *)input, size);
  require_success(lua, lua_pcall(lua, 1, 0, 0));
  return 0;
}
